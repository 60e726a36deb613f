#include "step/coverage.hpp"

#include <algorithm>

namespace collsim::workload {

Coverage::Coverage(std::span<const Stretch> stretches, double (*level_of)(double weight)) {
  std::vector<std::pair<Seconds, double>> changes;
  for (const Stretch& stretch : stretches) {
    changes.emplace_back(stretch.start, stretch.weight);
    changes.emplace_back(stretch.end, -stretch.weight);
  }
  std::ranges::sort(changes);
  double weight = 0;
  for (const auto& [time, change] : changes) {
    weight += change;
    Knot knot{time, {}, level_of(weight)};
    if (!knots_.empty()) {
      const Knot& last = knots_.back();
      knot.covered = last.covered + (time - last.time) * last.level;
    }
    knots_.push_back(knot);
  }
}

Seconds Coverage::until(Seconds time) const {
  const auto after = std::ranges::upper_bound(knots_, time, {}, &Knot::time);
  if (after == knots_.begin()) return {};
  const Knot& knot = *std::prev(after);
  return knot.covered + (time - knot.time) * knot.level;
}

}  // namespace collsim::workload
