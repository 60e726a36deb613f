#pragma once

#include "step/call_pricer.hpp"

namespace collsim::workload {

/// Shortens a captured trace's compute by what the channels beside it took, so that a simulation
/// can slow it by its own overlap instead. Where the trace does not say what ran beside what,
/// compute stays as captured and is left without a start, which keeps it from being slowed again.
void undo_slowing(Trace& trace, CallPricer& pricer);

}  // namespace collsim::workload
