#pragma once

#include "collsim/simulator/step/communicators.hpp"
#include "step/neighbours.hpp"

namespace collsim::workload {

/// A step's calls as they are priced from its start, or from the time at which a fault begins.
/// Every epoch lists the same communicators in the same order.
struct Epoch {
  Epoch(Seconds start, const System& system, int ranks, const Profile& profile, Warnings& warnings)
      : from(start), pricer(system, ranks, profile, warnings) {}

  Seconds from;
  CallPricer pricer;
  std::deque<SeriesCost> series_costs;
  std::vector<StepCommunicator> comms;
  std::vector<FabricUse> neighbours;
};

}  // namespace collsim::workload
