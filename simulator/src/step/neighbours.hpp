#pragma once

#include "collsim/simulator/timing/pricing.hpp"

namespace collsim {

/// What one call of a job takes from the fabric.
struct FabricUse {
  Seconds time{};        ///< with the fabric to itself
  Seconds startup{};     ///< the part of that before the first byte moves
  double nic_bytes = 0;  ///< through its busiest NIC
  std::vector<Demand> loads;
  std::string work;

  FabricUse(const Call& call, int nodes, const Prediction& alone, const Loads& all_loads,
            const Cluster& cluster);
};

/// The other jobs on a cluster, which must outlive this. Each repeats its call back to back.
class Neighbours {
 public:
  Neighbours(const System& system, const Cluster& cluster, Warnings& warnings);

  std::vector<FabricUse> price(const Resources& resources, ProfileView& profile) const;

 private:
  struct Job {
    std::deque<Communicator> group;
    std::unique_ptr<Planner> planner;
    PlannedCall call;
    int nodes;
  };

  std::deque<Job> jobs_;
};

/// Each job's time when all run at once. Jobs that contend get equal rates for each NIC.
std::vector<JobShare> share_fabric(std::span<const FabricUse> jobs, const Cluster& cluster);

}  // namespace collsim
