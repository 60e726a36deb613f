#include "collsim/simulator/lowering/drift.hpp"

#include <algorithm>
#include <cmath>

namespace collsim {

Seconds drift_of_channels(const Loads& loads, const Cluster& cluster, Seconds memory) {
  Seconds busiest{};
  Seconds latest{};
  for (const ResourceId resource : loads.used()) {
    const Seconds busy = loads.busy_time(resource);
    busiest = std::max(busiest, busy);
    const Seconds with_lag =
        busy + Seconds(std::sqrt(memory.count() * (memory + busy).count())) - memory;
    if (with_lag <= latest) continue;
    const bool drifts =
        resource < std::ssize(cluster.capacities()) && is_scale_up(cluster.kind_of(resource));
    latest = std::max(latest, drifts ? with_lag : busy);
  }
  return latest - busiest;
}

}  // namespace collsim
