#pragma once

#include "collsim/simulator/libraries/nccl/settings.hpp"
#include "libraries/nccl/channel_search.hpp"

namespace collsim::nccl {

/// What NCCL finds in one node. The NVLS graph has one channel for each head, or none.
struct NodeGraphs {
  Graph ring;
  Graph tree;
  Graph nvls;
};

NodeGraphs find_graphs(const BelievedNode& node, const Rules& rules, const Settings& settings);

/// One channel for each GPU with a NIC of its own, or for each GPU if there is no network.
std::vector<Channel> find_heads(const BelievedNode& node, int most);

}  // namespace collsim::nccl
