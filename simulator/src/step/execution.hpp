#pragma once

#include "step/folding.hpp"

namespace collsim::workload {

/// Runs the step's alike ranks on the engine, and fills in its calls, its operations' times and its
/// neighbours' shares.
void execute(const Folding& folding, const PricedStep& priced, bool with_neighbours, Step& step);

}  // namespace collsim::workload
