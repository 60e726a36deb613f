#pragma once

#include "collsim/workloads/training_plan.hpp"

namespace collsim {

/// One training step, with a program for each pipeline stage. docs/steps.md lists its calls.
Trace generate_step(const ModelShape& model, const TrainingPlan& plan);

}  // namespace collsim
