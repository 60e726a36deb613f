#pragma once

#include <span>

#include "collsim/topology/placement.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim {

struct Slots {
  int count;               ///< that the fabric has
  std::vector<int> taken;  ///< by each node
};

/// `domains` has the nodes of each NVLink domain, which stay side by side. The topology's own
/// nodes come first, and other jobs' after them.
Slots place_nodes(const Topology& topology, const NodePlacement& placement,
                  std::span<const int> domains);

}  // namespace collsim
