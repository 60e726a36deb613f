#pragma once

#include "collsim/diagnosis/findings.hpp"
#include "collsim/diagnosis/health.hpp"

namespace collsim {

/// The verdict on one file. Each may come from other nodes.
struct FileHealth {
  std::string file;
  Health health;
  std::vector<std::string> causes;  ///< the likeliest for this file, and those tied with it
  bool has_failed_run = false;
};

struct Diagnosis {
  Health health;
  /// Failures, then harmful settings, then faults with the likeliest first. None unless the cluster
  /// is not healthy.
  std::vector<Finding> findings;
  std::vector<FileHealth> files;
};

/// Judges the measurements, and ranks the causes of a fault by simulating each.
Diagnosis diagnose(const Batch& batch, const Profile& profile, Warnings& warnings);
Diagnosis diagnose(std::span<const Series> series, const Profile& profile, Warnings& warnings);

}  // namespace collsim
