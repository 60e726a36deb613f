#pragma once

#include "collsim/replay/plan/plan.hpp"

namespace collsim::replay {

/// What a replay would ask of its ranks.
struct DryRun {
  int ranks = 0;
  std::int64_t calls = 0;
  int communicators = 0;
  Bytes memory = 0;  ///< of the rank that needs most
  int fullest_rank = 0;

  void add(const Plan& plan);
  /// Refuses buffers above `limit`. Without one: above any GPU's memory, or this machine's.
  void check_memory(BackendKind backend, std::optional<Bytes> limit) const;
};

/// A probe like `first` for each size, but only one of those that round to the same.
std::vector<Probe> sweep_of(const Probe& first, std::span<const Bytes> sizes, int ranks);

}  // namespace collsim::replay
