#pragma once

#include <span>
#include <utility>
#include <vector>

#include "collsim/core/units.hpp"
#include "cost/resources.hpp"

namespace collsim {

/// The total that some work takes from each resource.
class Loads {
 public:
  explicit Loads(const Resources& resources)
      : capacities_(&resources.capacities()), places_(capacities_->size(), -1) {}

  void add(std::span<const Demand> demands, double times) {
    for (const Demand& demand : demands) {
      const double amount = demand.amount * times;
      if (amount <= 0) continue;
      int& place = places_[demand.resource];
      if (place < 0) {
        place = static_cast<int>(used_.size());
        used_.push_back(demand.resource);
        amounts_.push_back(0);
      }
      amounts_[place] += amount;
    }
  }

  /// Hands the totals over, and starts again from nothing.
  std::vector<Demand> take() {
    std::vector<Demand> totals;
    totals.reserve(used_.size());
    for (const ResourceId id : used_)
      totals.push_back({id, amounts_[std::exchange(places_[id], -1)]});
    used_.clear();
    amounts_.clear();
    return totals;
  }

  const std::vector<double>& capacities() const { return *capacities_; }
  const std::vector<ResourceId>& used() const { return used_; }
  /// Where a resource stands in used(), or -1.
  int place_of(ResourceId resource) const { return places_[resource]; }
  double amount(ResourceId resource) const {
    return places_[resource] < 0 ? 0 : amounts_[places_[resource]];
  }
  Seconds busy_time(ResourceId resource) const {
    return Seconds(amount(resource) / (*capacities_)[resource]);
  }

 private:
  const std::vector<double>* capacities_;
  std::vector<int> places_;
  std::vector<ResourceId> used_;
  std::vector<double> amounts_;  ///< of those
};

}  // namespace collsim
