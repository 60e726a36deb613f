#include "step/neighbours.hpp"

#include <algorithm>
#include <unordered_map>

#include "collsim/core/text.hpp"
#include "collsim/simulator/libraries/libraries.hpp"

namespace collsim {

FabricUse::FabricUse(const Call& call, int nodes, const Prediction& alone, const Loads& all_loads,
                     const Cluster& cluster)
    : time(alone.device_time),
      startup(alone.startup),
      work(fmt::format("{} of {} on {}", name_of(call.collective), format_size(call.size),
                       counted(nodes, "node"))) {
  for (const ResourceId link : all_loads.used()) {
    if (link >= std::ssize(cluster.capacities())) continue;
    const double amount = all_loads.amount(link);
    if (link >= cluster.first_fabric_link()) {
      loads.push_back({link, amount});
    } else if (amount > nic_bytes && cluster.kind_of(link) == LinkKind::network) {
      nic_bytes = amount;
    }
  }
}

Neighbours::Neighbours(const System& system, const Cluster& cluster, Warnings& warnings) {
  const LibraryOptions usual{.library = library_of(system).library};
  for (int number = 1; const Neighbour& neighbour : system.neighbours) {
    Job& job = jobs_.emplace_back();
    job.nodes = neighbour.nodes;
    const Communicator& group =
        job.group.emplace_back(cluster, gpus_of(system, cluster, number).gpus);
    located({fmt::format("neighbour {}", number++)}, [&] {
      job.planner = make_planner(group, usual, warnings);
      job.call = {{neighbour.collective, neighbour.size}, Timing::device};
      job.call.plans.push_back(plan_call(*job.planner, group, job.call.call));
    });
  }
}

std::vector<FabricUse> Neighbours::price(const Resources& resources, ProfileView& profile) const {
  std::vector<FabricUse> uses;
  for (const Job& job : jobs_) {
    Loads loads(resources);
    const Prediction alone = run_on_devices(
        job.group, job.call, {resources, Launch::process, Detail::stream}, profile, loads);
    uses.emplace_back(job.call.call, job.nodes, alone, loads, job.group.front().cluster());
  }
  return uses;
}

std::vector<JobShare> share_fabric(std::span<const FabricUse> jobs, const Cluster& cluster) {
  FairShare problem;
  std::unordered_map<LinkId, ResourceId> numbers;
  for (const FabricUse& job : jobs) {
    if (job.loads.empty()) continue;
    problem.add_flow(job.nic_bytes / (job.time - job.startup).count());
    for (const auto& [link, amount] : job.loads) {
      const auto [entry, is_new] = numbers.try_emplace(link);
      if (is_new) entry->second = problem.add_resource(cluster.capacities()[link]);
      problem.add_demand({entry->second, amount / job.nic_bytes});
    }
  }
  auto rate = problem.solve().begin();
  std::vector<JobShare> shares;
  for (const FabricUse& job : jobs) {
    const Seconds shared =
        job.loads.empty() ? job.time : job.startup + Seconds(job.nic_bytes / *rate++);
    shares.push_back({job.time, std::max(job.time, shared), job.work});
  }
  return shares;
}

}  // namespace collsim
