#pragma once

#include <optional>

#include "collsim/calibration/fit/fit.hpp"

namespace collsim {

struct Suggestion {
  Collective collective;
  Bytes size;
  int nodes;
  double doubt;           ///< the standard deviation of its predicted log(time)
  std::string parameter;  ///< the one that causes most of that
};

/// Of the usual collectives and sizes, on the measured nodes, on one and on two: the one that the
/// fit predicts least surely, and so would learn most from.
std::optional<Suggestion> next_measurement(std::span<const Series> series, const Fit& fit);

}  // namespace collsim
