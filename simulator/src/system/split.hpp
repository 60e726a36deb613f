#pragma once

#include <string_view>
#include <vector>

namespace collsim {

/// Divides a job's ranks into groups that run side by side. `nodes` gives each rank's node.
/// `rule` is empty for one group, "node" for one on each node, "rail" for one of each node's i-th
/// GPUs, or a value of NCCL_TESTS_SPLIT such as "MOD 8" or "AND 0x7".
std::vector<std::vector<int>> split_ranks(const std::vector<int>& nodes, std::string_view rule);

}  // namespace collsim
