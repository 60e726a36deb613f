#include "step/call_activities.hpp"

#include <algorithm>

namespace collsim::workload {
namespace {

std::vector<Demand> listed(const std::map<ResourceId, double>& amounts, double copies) {
  std::vector<Demand> demands;
  demands.reserve(amounts.size());
  for (const auto& [links, amount] : amounts) demands.push_back({links, amount * copies});
  return demands;
}

}  // namespace

/// What all the alike communicators take from each class of links.
CallActivities::Work CallActivities::work_of(const CallPrice& price, std::size_t epoch, int comms,
                                             double copies) const {
  const Epoch& now = epochs_[epoch];
  const Cluster& cluster = now.pricer.cluster();
  const Placement& placement = now.comms[folding_.comms[comms]].placement;
  Work work;
  std::map<ResourceId, double> amounts;
  for (const auto& [local, amount] : price.loads) {
    const LinkId link = now.pricer.link_of(placement, local);
    amounts[folding_.class_of_link[epoch][link]] += amount;
    // Sharing by the busiest link's bytes gives equal collectives equal parts of it. A core counts
    // seconds, and its nanosecond weighs as a byte.
    work.work =
        std::max(work.work, link < std::ssize(cluster.capacities()) ? amount : amount * 1e9);
    if (!now.neighbours.empty() && link < cluster.first_fabric_link() &&
        cluster.kind_of(link) == LinkKind::network) {
      work.nic_bytes = std::max(work.nic_bytes, amount);
    }
  }
  work.demands = listed(amounts, copies);
  return work;
}

void CallActivities::add_calls(int comms, Step& step) {
  const auto copies = static_cast<double>(step.comms[comms].members.size());
  const auto cost_in = [&](std::size_t epoch) -> const SeriesCost& {
    return *epochs_[epoch].comms[folding_.comms[comms]].cost;
  };
  std::map<const CallPrice*, Work> known;
  for (std::size_t k = 0; const TraceCall& call : cost_in(0).calls) {
    step.calls.push_back({&call, comms, cost_in(0).prices[k], Seconds::max(), -Seconds::max()});
    const bool lacks_size = !call.size && call.kind != OperationKind::barrier;
    const bool is_measured = call.measured_transit && (step.has_measured_transit || lacks_size);
    ActivityId id = is_measured ? engine_.add({.latency = *call.measured_transit}) : -1;
    for (std::size_t epoch = 0; !is_measured && epoch < epochs_.size(); ++epoch) {
      const CallPrice& price = *cost_in(epoch).prices[k];
      const auto [entry, is_new] = known.try_emplace(&price);
      Work& work = entry->second;
      if (is_new) work = work_of(price, epoch, comms, copies);
      const Activity activity{price.startup, work.work, price.time - price.startup, work.demands};
      if (epoch > 0) {
        engine_.revise_at(epochs_[epoch].from, id, activity);
        continue;
      }
      id = engine_.add(activity);
      work_ += work.nic_bytes > 0 ? work.work * copies : 0;
      nic_bytes_ += work.nic_bytes * copies;
    }
    ++k;
  }
}

void CallActivities::add_neighbours() {
  // In the unit of the step's own calls, so that jobs get equal rates for each NIC.
  const double work_per_byte = nic_bytes_ > 0 ? work_ / nic_bytes_ : 1;
  for (std::size_t epoch = 0; epoch < epochs_.size(); ++epoch) {
    for (std::size_t job = 0; const FabricUse& use : epochs_[epoch].neighbours) {
      std::map<ResourceId, double> amounts;
      for (const auto& [link, amount] : use.loads)
        amounts[folding_.class_of_link[epoch][link]] += amount;
      const std::vector<Demand> demands = listed(amounts, 1);
      const Activity activity{.work = std::max(1.0, use.nic_bytes * work_per_byte),
                              .shortest = std::max<Seconds>(use.time, Ticks(1)),
                              .demands = demands};
      if (epoch == 0) {
        neighbours_.push_back(engine_.add_endless(activity));
      } else {
        engine_.revise_at(epochs_[epoch].from, neighbours_[job++], activity);
      }
    }
  }
}

std::vector<JobShare> CallActivities::neighbour_shares(Seconds length) const {
  std::vector<JobShare> shares;
  for (const ActivityId id : neighbours_) {
    const FabricUse& use = epochs_.front().neighbours[shares.size()];
    const double repetitions = engine_.repetitions(id);
    shares.push_back({use.time, repetitions > 0 ? length / repetitions : use.time, use.work});
  }
  return shares;
}

}  // namespace collsim::workload
