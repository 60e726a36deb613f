#include "timing/drift.hpp"

#include <algorithm>
#include <cmath>

namespace collsim {

Seconds with_drift(Seconds time, const Loads& loads, const Cluster& cluster, Seconds memory) {
  Seconds on_scale_up{};
  Seconds on_gpus{};
  bool has_other_links = false;
  for (const ResourceId resource : loads.used()) {
    const Seconds busy = loads.busy_time(resource);
    if (resource >= std::ssize(cluster.capacities())) {
      on_gpus = std::max(on_gpus, busy);
    } else if (busy > on_scale_up || !has_other_links) {
      const bool drifts = is_scale_up(cluster.kind_of(resource));
      has_other_links |= !drifts;
      if (drifts) on_scale_up = std::max(on_scale_up, busy);
    }
  }
  const Seconds last_channel =
      on_scale_up + Seconds(std::sqrt(memory.count() * (memory + on_scale_up).count())) - memory;
  if (has_other_links) return std::max(time, last_channel);
  return time + std::max(Seconds(), last_channel - std::max(on_scale_up, on_gpus));
}

}  // namespace collsim
