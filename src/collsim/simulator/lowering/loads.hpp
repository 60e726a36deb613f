#pragma once

#include <span>
#include <utility>
#include <vector>

#include "collsim/core/units.hpp"
#include "collsim/simulator/lowering/resources.hpp"

namespace collsim {

/// The total that some work takes from each resource.
class Loads {
 public:
  explicit Loads(const Resources& resources)
      : capacities_(&resources.capacities()), amounts_(capacities_->size()) {}

  void add(std::span<const Demand> demands, double times) {
    for (const Demand& demand : demands) {
      const double amount = demand.amount * times;
      if (amount <= 0) continue;
      if (amounts_[demand.resource] == 0) used_.push_back(demand.resource);
      amounts_[demand.resource] += amount;
    }
  }

  /// Hands the totals over, and starts again from nothing.
  std::vector<Demand> take() {
    std::vector<Demand> totals;
    totals.reserve(used_.size());
    for (const ResourceId id : used_) totals.push_back({id, std::exchange(amounts_[id], 0)});
    used_.clear();
    return totals;
  }

  const std::vector<double>& capacities() const { return *capacities_; }
  const std::vector<ResourceId>& used() const { return used_; }
  double amount(ResourceId resource) const { return amounts_[resource]; }
  Seconds busy_time(ResourceId resource) const {
    return Seconds(amounts_[resource] / (*capacities_)[resource]);
  }

 private:
  const std::vector<double>* capacities_;
  std::vector<double> amounts_;
  std::vector<ResourceId> used_;
};

}  // namespace collsim
