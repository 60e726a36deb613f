#pragma once

#include "step/call_activities.hpp"

namespace collsim::workload {

/// A call on the idle cluster of one epoch.
struct CallInEpoch {
  Prediction alone;
  Loads loads;
};

/// A single call among neighbours, or under faults that begin later, is a step of that one call.
/// Sets the first epoch's times and jobs, and returns the epoch in which the call ends. That one's
/// time and loads then include what the neighbours do meanwhile.
std::size_t run_as_step(const Epochs& epochs, const Call& call, const NeighbourUses& neighbours,
                        std::span<CallInEpoch> priced);

}  // namespace collsim::workload
