#pragma once

#include <vector>

namespace collsim {

/// The value below which `share` of the values lie, interpolated between neighbours.
double quantile(std::vector<double> values, double share);

inline double median(std::vector<double> values) {
  return quantile(std::move(values), 0.5);
}

}  // namespace collsim
