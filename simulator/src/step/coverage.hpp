#pragma once

#include <span>
#include <vector>

#include "collsim/core/units.hpp"

namespace collsim::workload {

struct Stretch {
  Seconds start;
  Seconds end;
  double weight = 1;
};

/// The integral over time of a level, which follows from the weights of the stretches under way.
class Coverage {
 public:
  Coverage(std::span<const Stretch> stretches, double (*level_of)(double weight));

  Seconds between(Seconds start, Seconds end) const { return until(end) - until(start); }

 private:
  struct Knot {
    Seconds time;
    Seconds covered;  ///< up to that time
    double level;     ///< from then on
  };

  Seconds until(Seconds time) const;

  std::vector<Knot> knots_;
};

}  // namespace collsim::workload
