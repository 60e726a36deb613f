#include "network/slots.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "collsim/core/hash.hpp"
#include "collsim/core/text.hpp"
#include "network/fat_tree_shape.hpp"
#include "network/switch_graphs.hpp"

namespace collsim {
namespace {

/// The slots of the listed hosts. A fabric that follows a rule numbers them.
std::vector<int> listed_slots(const Topology& topology, const std::vector<std::string>& hosts) {
  if (std::ssize(hosts) < topology.node_count()) {
    throw InputError("the placement lists {} for {}. List more, or lower {}",
                     counted(std::ssize(hosts), "host"), counted(topology.node_count(), "node"),
                     flag::nodes);
  }
  const bool has_names = topology.fabric.kind == FabricKind::graph;
  std::map<std::string, int> slot_named;
  for (int slot = 0; const SwitchGraph::Host& host : topology.fabric.graph.hosts)
    slot_named.emplace(lower(host.name), slot++);
  std::vector<int> slots;
  for (const std::string& host : hosts) {
    const auto found = slot_named.find(lower(host));
    if (has_names && found == slot_named.end()) {
      throw InputError("the fabric has no host {}. Its first is {}", quote(host),
                       quote(topology.fabric.graph.hosts.front().name));
    }
    if (!has_names && !to_integer(host)) {
      throw InputError(
          "{} is no placement: this fabric's hosts have no names. Give packed, spread, random, "
          "numbers from 0, or a {} with the names",
          quote(host), flag::fabric);
    }
    slots.push_back(has_names ? found->second : parse_count(host, "a host", 0, most_gpus - 1));
  }
  return slots;
}

/// Other jobs get the slots that the list leaves.
Slots place_listed(const Topology& topology, const std::vector<std::string>& hosts, int nodes) {
  std::vector<int> taken = listed_slots(topology, hosts);
  taken.resize(std::min(std::ssize(taken), std::ptrdiff_t{nodes}));
  const int count = slots_in(topology.fabric, std::max(nodes, std::ranges::max(taken) + 1));
  std::vector<bool> is_taken(count);
  for (std::size_t i = 0; i < taken.size(); ++i) {
    if (is_taken[taken[i]])
      throw InputError("the placement lists {} twice. List each host once", quote(hosts[i]));
    is_taken[taken[i]] = true;
  }
  for (int slot = 0; std::ssize(taken) < nodes; ++slot) {
    if (!is_taken[slot]) taken.push_back(slot);
  }
  return {count, taken};
}

/// Equal for slots that are near each other.
std::vector<int> neighbourhoods(const Topology& topology, int slots) {
  std::vector<int> near(slots);
  const Fabric& fabric = topology.fabric;
  if (fabric.kind == FabricKind::top_of_rack) {
    const FatTreeShape shape(topology, slots);
    for (int slot = 0; slot < slots; ++slot) near[slot] = shape.leaf_at(slot, 0);
  } else if (fabric.kind == FabricKind::graph) {
    for (int slot = 0; slot < slots; ++slot) near[slot] = fabric.graph.hosts[slot].switches.front();
  } else {
    for (int slot = 0; slot < slots; ++slot) near[slot] = slot / fabric.nodes_per_group;
  }
  return near;
}

}  // namespace

Slots place_nodes(const Topology& topology, const NodePlacement& placement,
                  std::span<const int> domains) {
  using Rule = NodePlacement::Rule;
  const int nodes = std::reduce(domains.begin(), domains.end());
  if (placement.rule == Rule::listed) return place_listed(topology, placement.hosts, nodes);
  if (placement.rule == Rule::packed) {
    Slots slots{slots_in(topology.fabric, nodes), std::vector<int>(nodes)};
    std::iota(slots.taken.begin(), slots.taken.end(), 0);
    return slots;
  }
  const int stride = std::ranges::max(domains);
  Slots slots{slots_in(topology.fabric, stride * static_cast<int>(domains.size()))};
  const std::vector<int> near = neighbourhoods(topology, slots.count);
  std::map<int, int> earlier;
  std::vector<std::pair<std::uint64_t, int>> order;
  for (int slot = 0; slot + stride <= slots.count; slot += stride) {
    order.emplace_back(placement.rule == Rule::random ? hash_of(topology.fabric.seed, slot)
                                                      : earlier[near[slot]]++,
                       slot);
  }
  std::ranges::sort(order);
  for (std::size_t domain = 0; domain < domains.size(); ++domain) {
    for (int node = 0; node < domains[domain]; ++node)
      slots.taken.push_back(order[domain].second + node);
  }
  return slots;
}

}  // namespace collsim
