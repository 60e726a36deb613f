#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collsim/core/collective.hpp"
#include "collsim/core/error.hpp"
#include "collsim/core/launch.hpp"

namespace collsim {

/// One timed size. The size is nccl-tests' size, whatever the file's own convention.
struct Sample {
  Bytes size = 0;
  Seconds time{};
  int line = 0;
  bool is_latency_check = false;  ///< MSCCL++ marks the rows that it holds to a wider tolerance
};

/// Samples that were taken under the same conditions. What the file does not state is empty or 0.
struct Run {
  Location where;  ///< its first row
  std::optional<Collective> collective;
  /// What it may be, if the file narrows it down without settling it.
  std::vector<Collective> possible_collectives;
  /// Ranks in one group. A log without a device list gives only a range, from busbw / algbw.
  int least_ranks = 0;
  int most_ranks = 0;
  int nodes = 0;  ///< of the whole job
  int gpus_per_node = 0;
  /// How NCCL_TESTS_SPLIT divided the job, as "MOD 8" or "DIV 8".
  std::string split;
  std::string device;   ///< such as "NVIDIA H100 80GB HBM3"
  std::string library;  ///< such as "nccl@2.18.5", "mscclpp" or "hccl"
  std::optional<Launch> launch;
  std::string algorithm;
  std::string protocol;
  std::optional<DataType> data_type;
  int root = 0;
  /// The library's environment variables, such as NCCL_ALGO, where the file prints them.
  std::map<std::string, std::string> settings;
  /// The times are one kernel's, and not the period of calls issued back to back.
  bool is_kernel_time = false;
  std::vector<Sample> samples;
};

}  // namespace collsim
