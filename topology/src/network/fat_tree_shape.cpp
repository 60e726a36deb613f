#include "network/fat_tree_shape.hpp"

#include <algorithm>
#include <cmath>

#include "network/node_ports.hpp"

namespace collsim {
namespace {

/// The fewest switches that give each of `below` switches its `uplinks`, evenly.
int switches_above(std::int64_t below, int uplinks, int ports) {
  const std::int64_t needed = divide_up(below * uplinks, std::int64_t{ports});
  int switches = static_cast<int>(std::clamp<std::int64_t>(needed, 1, uplinks));
  while (uplinks % switches != 0) ++switches;
  return switches;
}

/// A switch with more ports than one can have is itself a fat tree of those that exist.
void add_switches(FabricParts& parts, std::int64_t count, std::int64_t ports, int switch_ports) {
  for (; ports > switch_ports; ports = divide_up(2 * ports, std::int64_t{switch_ports})) {
    parts.switches += count * divide_up(2 * ports, std::int64_t{switch_ports});
    parts.switch_links += count * ports;
    count *= switch_ports / 2;
  }
  parts.switches += divide_up(count, std::max<std::int64_t>(1, switch_ports / ports));
}

}  // namespace

FatTreeShape::FatTreeShape(const Topology& topology, int slot_count)
    : kind(topology.fabric.kind),
      slots(slot_count),
      switch_ports(topology.fabric.switch_ports),
      nodes_per_group(topology.fabric.nodes_per_group),
      groups(divide_up(slots, nodes_per_group)),
      groups_per_pod(groups) {
  const Fabric& fabric = topology.fabric;
  const NodePorts ports = widest_ports(topology);
  const bool by_rack = kind == FabricKind::top_of_rack;
  const auto rails = static_cast<int>(ports.rails.size());
  leaves_per_group = by_rack ? std::min(rails, nodes_per_group) : rails;
  if (kind == FabricKind::rail_only) planes = leaves_per_group;
  const int leaves_in_plane = leaves_per_group / planes;
  if (fabric.tiers == 3) {
    groups_per_pod = fabric.groups_per_pod > 0 ? fabric.groups_per_pod
                                               : std::max(1, switch_ports / 2 / leaves_in_plane);
    groups_per_pod = std::min(groups_per_pod, groups);
  }
  pods = planes * divide_up(groups, groups_per_pod);

  const double cable = ports.cable_for(fabric);
  leaf_capacity = (by_rack ? ports.total / leaves_per_group : std::ranges::max(ports.rails)) *
                  nodes_per_group / fabric.oversubscription;
  leaf_uplinks = cables_for(leaf_capacity, cable);
  const std::int64_t pod_leaves = std::int64_t{groups_per_pod} * leaves_in_plane;
  const bool has_core = pods > planes;
  spines = switches_above(pod_leaves, leaf_uplinks, has_core ? switch_ports / 2 : switch_ports);
  if (!has_core) return;
  spine_capacity =
      static_cast<double>(pod_leaves) * leaf_capacity / spines / fabric.core_oversubscription;
  spine_uplinks = cables_for(spine_capacity, cable);
  cores = switches_above(pods / planes, spine_uplinks, switch_ports);
}

int FatTreeShape::pod_of(int leaf) const {
  return leaf / leaves_per_group / groups_per_pod * planes + leaf % planes;
}

int FatTreeShape::leaf_at(int slot, int rail) const {
  const std::int64_t place = slot % nodes_per_group;
  const auto rack = static_cast<int>(place * leaves_per_group / nodes_per_group);
  return slot / nodes_per_group * leaves_per_group +
         (kind == FabricKind::top_of_rack ? rack : rail);
}

FabricParts FatTreeShape::parts() const {
  const std::int64_t used = leaf_at(slots - 1, leaves_per_group - 1) + 1;
  FabricParts parts{.switches = used};
  if (used == planes) return parts;
  parts.switch_links = used * leaf_uplinks;
  const std::int64_t all_spines = std::int64_t{pods} * spines;
  add_switches(parts, all_spines, divide_up(parts.switch_links, all_spines) + spine_uplinks,
               switch_ports);
  if (cores == 0) return parts;
  const std::int64_t all_cores = std::int64_t{planes} * spines * cores;
  parts.switch_links += all_spines * spine_uplinks;
  add_switches(parts, all_cores, all_spines * spine_uplinks / all_cores, switch_ports);
  return parts;
}

}  // namespace collsim
