#pragma once

#include <span>

#include "readers/nccl_tests/job.hpp"

namespace collsim::readers {

/// Counts the lines that each job prints once, to tell jobs that ran at the same time from those
/// that never finished.
struct JobTally {
  int banners = 0;
  int parameter_lines = 0;
  int device_lists = 0;
  int checks = 0;
  int averages = 0;
  bool has_overlap = false;

  int unfinished() const;
};

/// Marks the jobs whose output goes on in another's, and those whose processes each ran alone.
void mark_overlaps(std::span<Job> jobs, const JobTally& tally);

}  // namespace collsim::readers
