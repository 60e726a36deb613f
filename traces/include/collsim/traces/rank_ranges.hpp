#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace collsim::traces {

/// "0-7,12,16-64:8" or "all", among `ranks` ranks. A range includes both ends, and may have a step.
std::vector<int> parse_rank_ranges(std::string_view text, int ranks);

/// The reverse, in the same order.
std::string format_rank_ranges(std::span<const int> ranks);

/// Deals `ranks` into communicators of `size`, whose members stand `stride` places apart.
/// None if they do not come out even.
std::vector<std::vector<int>> strided_communicators(std::span<const int> ranks, int size,
                                                    int stride);

}  // namespace collsim::traces
