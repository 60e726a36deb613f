#pragma once

// What the simulation of one call and that of a whole step have in common.

#include "collsim/simulator/cost/loads.hpp"
#include "collsim/simulator/profile/profile_view.hpp"
#include "collsim/simulator/simulator.hpp"

namespace collsim {

/// The system's hardware with the faults that it has from the start. Refuses one that is split.
Cluster build_cluster(const System& system);

/// A system from the time at which a fault begins, as if it had had its faults from the start.
struct LaterSystem {
  Seconds from;
  System system;
};

/// In the order of time.
std::vector<LaterSystem> later_systems(const System& system);

/// Where each rank of a job runs.
struct JobGpus {
  std::vector<int> gpus;
  std::vector<int> nodes;
  int most_on_a_node = 0;
};

/// Job 0 is the system's own, and its neighbours follow.
JobGpus gpus_of(const System& system, const Cluster& cluster, int job_number = 0);

/// The system's options, with the topology's library or version where they name none.
LibraryOptions library_of(const System& system);

/// The planner's plan, or an empty one for a call that moves nothing.
Plan plan_call(const Planner& planner, int ranks, const Call& call);
/// The same, made fit for the group's fabric.
Plan plan_call(const Planner& planner, const Communicator& group, const Call& call);

/// Channels that share a pointer share their routes, but ECMP gives each a route of its own.
Plan fitted_to_fabric(Plan plan, const Cluster& cluster);

struct PricingSetting {
  const Resources& resources;
  Launch launch;
  Detail detail;
};

/// The device time of a call that all groups make at once on an idle cluster. What they carry
/// goes to the empty `loads`. With `latency_only`, bytes cost nothing.
Prediction run_on_devices(const std::deque<Communicator>& groups, const PlannedCall& planned,
                          const PricingSetting& setting, ProfileView& view, Loads& loads,
                          bool latency_only = false);

}  // namespace collsim
