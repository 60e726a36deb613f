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

/// The verdict on one of several files, which may each come from other nodes.
struct FileHealth {
  std::string file;
  Health health;
  std::vector<std::string> causes;  ///< the likeliest for this file, and those tied with it
};

struct Diagnosis {
  Health health;
  std::vector<Finding> findings;  ///< the likeliest first; none unless the cluster is not healthy
  std::vector<FileHealth> files;  ///< none for a single file
};

/// Judges the measurements, and ranks the causes of a fault by simulating each.
Diagnosis diagnose(std::span<const Series> series, const Profile& profile, Warnings& warnings);

}  // namespace collsim
