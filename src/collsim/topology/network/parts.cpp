#include <algorithm>

#include "collsim/topology/network/fat_tree_shape.hpp"

namespace collsim {

FabricParts count_parts(const Topology& topology) {
  const int slots = std::max(topology.fabric.nodes, topology.node_count());
  if (slots == 1 || topology.nic_count() == 0) return {};
  FabricParts parts = FatTreeShape(topology, slots).parts();
  parts.host_links = topology.nic_count();
  return parts;
}

}  // namespace collsim
