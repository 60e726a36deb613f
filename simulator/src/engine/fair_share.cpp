#include "engine/fair_share.hpp"

#include <algorithm>
#include <functional>

namespace collsim {

void FairShare::clear() {
  resources_.clear();
  uses_.clear();
  first_use_.clear();
  caps_.clear();
}

ResourceId FairShare::add_resource(double capacity) {
  resources_.push_back({.left = capacity});
  return static_cast<ResourceId>(resources_.size()) - 1;
}

void FairShare::add_flow(double cap) {
  caps_.push_back(cap);
  first_use_.push_back(static_cast<int>(uses_.size()));
}

void FairShare::add_demand(Demand demand) {
  Resource& resource = resources_[demand.resource];
  uses_.push_back({demand, static_cast<int>(caps_.size()) - 1, resource.first_use});
  resource.first_use = static_cast<int>(uses_.size()) - 1;
  resource.weight += demand.amount;
  ++resource.rising;
}

inline void FairShare::freeze(int flow, double rate) {
  if (rates_[flow] >= 0) return;
  rates_[flow] = rate;
  --rising_;
  for (int u = first_use_[flow]; u < std::ssize(uses_) && uses_[u].flow == flow; ++u) {
    Resource& resource = resources_[uses_[u].demand.resource];
    resource.left -= uses_[u].demand.amount * rate;
    resource.weight -= uses_[u].demand.amount;
    --resource.rising;
  }
}

std::span<const double> FairShare::solve() {
  rising_ = static_cast<int>(caps_.size());
  rates_.assign(caps_.size(), -1);
  limits_.clear();
  for (int flow = 0; flow < rising_; ++flow) limits_.push_back({caps_[flow], ~flow});
  for (int r = 0; r < std::ssize(resources_); ++r) {
    if (resources_[r].rising > 0) limits_.push_back({resources_[r].left / resources_[r].weight, r});
  }
  std::ranges::make_heap(limits_, std::greater{});
  while (rising_ > 0) {
    std::ranges::pop_heap(limits_, std::greater{});
    const Limit limit = limits_.back();
    limits_.pop_back();
    if (limit.index < 0) {
      freeze(~limit.index, limit.level);
      continue;
    }
    const Resource& resource = resources_[limit.index];
    if (resource.rising == 0 || resource.weight <= 0) continue;
    // Freezing other flows can only raise a resource's level, so a stale entry goes back in.
    const double level = resource.left / resource.weight;
    if (level > limit.level * (1 + 1e-12)) {
      limits_.push_back({level, limit.index});
      std::ranges::push_heap(limits_, std::greater{});
      continue;
    }
    for (int u = resource.first_use; u >= 0; u = uses_[u].next) freeze(uses_[u].flow, limit.level);
  }
  return rates_;
}

}  // namespace collsim
