#include "collsim/core/statistics.hpp"

#include <algorithm>
#include <cmath>

#include "collsim/core/error.hpp"

namespace collsim {

double quantile(std::vector<double> values, double share) {
  ensure(!values.empty(), "a quantile needs values");
  std::ranges::sort(values);
  const double position = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, values.size() - 1);
  return std::lerp(values[below], values[above], position - static_cast<double>(below));
}

}  // namespace collsim
