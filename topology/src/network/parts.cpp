#include "network/fat_tree_shape.hpp"
#include "network/switch_graphs.hpp"

namespace collsim {

FabricParts count_parts(const Topology& topology) {
  const int slots = slots_in(topology.fabric, topology.node_count());
  if (topology.fabric.kind != FabricKind::graph && (slots == 1 || topology.nic_count() == 0))
    return {};
  FabricParts parts;
  if (is_fat_tree(topology.fabric.kind)) {
    parts = FatTreeShape(topology, slots).parts();
  } else {
    const SwitchGraph graph = switch_graph_of(topology, slots);
    parts.switches = std::ssize(graph.switches);
    for (const SwitchGraph::Cable& cable : graph.cables) parts.switch_links += cable.count;
  }
  parts.host_links = topology.nic_count();
  return parts;
}

}  // namespace collsim
