#pragma once

#include <cmath>

#include "collsim/calibration/series.hpp"
#include "collsim/simulator/range.hpp"

namespace collsim {

/// One measurement beside its prediction.
struct Point {
  const Series* series;
  Sample sample;
  Prediction prediction;
  Range range;
  /// No library could be this fast on the topology's links.
  bool is_impossible = false;

  /// Positive where the prediction is too slow.
  double deviation() const { return prediction.time / sample.time - 1; }
  double error() const { return std::abs(deviation()); }
  bool is_in_range() const { return range.low <= sample.time && sample.time <= range.high; }
};

struct Comparison {
  std::vector<Point> points;  ///< in the order of the series and their samples

  double error_quantile(double share) const;
  double share_in_range() const;
};

/// The series must outlive the result. Rows that contradict the topology get a warning.
Comparison compare(std::span<const Series> series, const Profile& profile, Warnings& warnings);

}  // namespace collsim
