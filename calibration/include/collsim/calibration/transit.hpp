#pragma once

#include <cmath>

#include "collsim/calibration/series.hpp"
#include "collsim/simulator/step/step.hpp"

namespace collsim {

/// A call's measured transit beside the predicted one. Waiting says nothing of the network.
struct TransitPoint {
  const StepCall* made;
  int ranks;
  Seconds measured;
  Seconds predicted;
  /// The source states the time on the wire, so the prediction is that of the busiest link.
  bool is_link_time = false;
  /// How much longer than the whole predicted call its fastest recorded member took, if the source
  /// tells that apart from transit.
  std::optional<Seconds> unexplained_wait;
  /// How much longer its slowest recorded member took than its fastest.
  Seconds measured_wait{};
  /// Why it does not count: "one rank", "tiny" or "no size". Empty if it does.
  std::string_view left_out;

  double deviation() const { return predicted / measured - 1; }
  double error() const { return std::abs(deviation()); }
};

struct TransitComparison {
  std::vector<TransitPoint> points;
  std::vector<TransitPoint> left_out;

  double error_quantile(double share) const;
};

/// The step must have run with predicted transit, and outlive the result.
TransitComparison compare_transit(const Step& step, Warnings& warnings);

/// The points as benchmarks of each kind of communicator, with the median time of each size.
std::vector<Series> series_of_transit(const Step& step, const TransitComparison& comparison,
                                      Setup setup, Warnings& warnings);

}  // namespace collsim
