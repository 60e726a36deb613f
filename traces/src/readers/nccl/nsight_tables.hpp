#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collsim/core/units.hpp"

namespace collsim::traces::nsight_reader {

/// A kernel, copy or memset. Times are nanoseconds of the session.
struct Activity {
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::int64_t process = 0;
  std::int64_t device = 0;
  std::int64_t stream = 0;
  std::string name;
  /// Of the call that launched one of NCCL's kernels, if that was captured.
  std::optional<std::int64_t> launch_thread;
  std::int64_t launch_time = 0;
};

/// What NCCL attaches to a range. An export has it only if it was asked to include blobs.
struct Payload {
  std::optional<std::uint64_t> communicator;
  std::optional<Bytes> bytes;
  std::optional<std::int64_t> peer;  ///< or the root
  std::optional<std::int64_t> ranks;
  std::optional<std::int64_t> rank;
  std::optional<std::int64_t> device;
};

/// An NVTX range of NCCL, or of PyTorch around NCCL.
struct Range {
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::int64_t thread = 0;
  std::string name;
  Payload payload;
};

/// A thread's number holds its process's above the lowest 24 bits.
constexpr std::int64_t process_of(std::int64_t thread) {
  return thread >> 24;
}

struct Tables {
  std::vector<Activity> activities;  ///< by start
  std::vector<Range> ranges;         ///< by thread, then by start
};

/// Reads nothing else of the database, which also holds its user's environment.
Tables read_tables(std::string& database);

}  // namespace collsim::traces::nsight_reader
