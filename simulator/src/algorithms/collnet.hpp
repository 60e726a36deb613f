#pragma once

#include "collsim/simulator/schedule/schedule.hpp"

// All-reduce with the sum between nodes taken by the network's switches (SHARP). A head in each
// node collects its share, sends it once and receives it once. Inside a node the share travels
// along a chain, or directly between the head and each other rank.

namespace collsim {

/// `nodes` lists each node's ranks, head first. `fabric` is the network's endpoint.
Hops collnet_all_reduce(const std::vector<std::vector<int>>& nodes, int fabric, bool direct);

}  // namespace collsim
