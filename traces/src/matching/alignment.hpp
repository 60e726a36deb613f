#pragma once

#include <span>

#include "collsim/traces/trace.hpp"

namespace collsim::traces {

/// What tells a call from its neighbours.
struct CallMark {
  std::string_view verb;
  std::optional<Bytes> size;  ///< nothing if it is unknown, or members may differ
  std::optional<std::int64_t> sequence;
  /// Whether no member can finish before all have arrived, so that all end at about one time.
  bool ends_together = false;
  std::optional<Seconds> end;
  Seconds duration{};
};

/// For each of `other`'s calls, its index among `known`, or -1. The indices increase.
using Partners = std::vector<int>;

/// Finds the calls that two members' records have in common: by their numbers, or else by order
/// and size, or by when they end on clocks whose offset is unknown. If `must_agree`, records that
/// are the same but for a few calls are paired throughout, so that those calls get reported.
Partners align_calls(std::span<const CallMark> known, std::span<const CallMark> other,
                     bool must_agree);

/// What to add to `other`'s times to have them on `known`'s clock.
std::optional<Seconds> clock_offset(std::span<const CallMark> known,
                                    std::span<const CallMark> other, const Partners& partners);

}  // namespace collsim::traces
