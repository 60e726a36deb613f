#pragma once

#include "collsim/simulator/workload/folding.hpp"

namespace collsim::workload {

/// Runs the step's alike ranks on the engine, and fills in its calls and its operations' times.
void execute(const Folding& folding, const CallPricer& pricer, Step& step);

}  // namespace collsim::workload
