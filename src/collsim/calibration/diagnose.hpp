#pragma once

#include "collsim/calibration/diagnosis/health.hpp"

namespace collsim {

struct Finding {
  std::string cause;
  std::string evidence;
  std::string next_step;
  /// A robust mean of |log(simulated / measured)| under this cause, in which the largest sizes
  /// count most.
  double misfit;
  /// Whether the measurements cannot tell it from the first finding.
  bool is_tied = false;
};

struct Diagnosis {
  Health health;
  std::vector<Finding> findings;  ///< the likeliest first; none unless the cluster is not healthy
};

/// Judges the measurements, and ranks the causes of a fault by simulating each.
Diagnosis diagnose(std::span<const Series> series, const Profile& profile, Warnings& warnings);

}  // namespace collsim
