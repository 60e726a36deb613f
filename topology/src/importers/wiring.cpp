#include "importers/wiring.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <boost/pending/disjoint_sets.hpp>

namespace collsim::importers {
namespace {

std::vector<std::vector<int>> cables_leaving(const SwitchGraph& graph) {
  std::vector<std::vector<int>> leaving(graph.switches.size());
  for (int i = 0; i < std::ssize(graph.cables); ++i) leaving[graph.cables[i].from].push_back(i);
  return leaving;
}

/// Where no cable has a rate or a count, each switch gets as many cables up as it has down.
void fit_cables_to_nics(SwitchGraph& graph, int nics, const Assumptions& assumptions) {
  const auto is_bare = [](const auto& cable) {
    return cable.count == 1 && cable.bandwidth == Rate{};
  };
  if (graph.cables.empty() || !std::ranges::all_of(graph.cables, is_bare)) return;
  assumptions.say(
      "no cable's rate or number is stated. Assuming that each switch has as much bandwidth up as "
      "down",
      "fabric.oversubscription=RATIO");
  std::vector<double> down(graph.switches.size());
  for (const SwitchGraph::Host& host : graph.hosts) {
    for (const int leaf : host.switches) down[leaf] += 1.0 * nics / std::ssize(host.switches);
  }
  const auto leaving = cables_leaving(graph);
  for (const int at : switches_upwards(graph)) {
    for (const int index : leaving[at]) {
      SwitchGraph::Cable& cable = graph.cables[index];
      const double share = down[at] / std::ssize(leaving[at]);
      cable.count = static_cast<int>(std::clamp(std::ceil(share - 1e-9), 1.0, 1e6));
      down[cable.to] += share;
    }
  }
}

/// No port of a switch is faster than the fabric's fastest cable.
void slow_nics_to_cables(Topology& topology, const Assumptions& assumptions) {
  Rate fastest;
  for (const SwitchGraph::Cable& cable : topology.fabric.graph.cables) {
    if (cable.bandwidth == Rate{}) return;
    fastest = std::max(fastest, cable.bandwidth);
  }
  for (NodeType& type : topology.node_types) {
    for (Device& device : type.devices) {
      if (fastest == Rate{} || device.port.bandwidth <= fastest) continue;
      device.port.bandwidth = fastest;
      assumptions.say(fmt::format("assuming that NICs slow to the fastest cable's {:g} Gb/s",
                                  fastest.GBps() * 8),
                      "nic.bandwidth=RATE");
    }
  }
}

}  // namespace

int count_pieces(const SwitchGraph& graph) {
  boost::disjoint_sets_with_storage<> pieces(graph.switches.size());
  for (const SwitchGraph::Cable& cable : graph.cables) pieces.union_set(cable.from, cable.to);
  int count = 0;
  for (std::size_t i = 0; i < graph.switches.size(); ++i) count += pieces.find_set(i) == i ? 1 : 0;
  return count;
}

std::vector<int> switches_upwards(const SwitchGraph& graph) {
  std::vector<int> below(graph.switches.size());
  for (const SwitchGraph::Cable& cable : graph.cables) ++below[cable.to];
  std::vector<int> order;
  for (int i = 0; i < std::ssize(below); ++i) {
    if (below[i] == 0) order.push_back(i);
  }
  const auto leaving = cables_leaving(graph);
  for (std::size_t next = 0; next < order.size(); ++next) {
    for (const int cable : leaving[order[next]]) {
      if (--below[graph.cables[cable].to] == 0) order.push_back(graph.cables[cable].to);
    }
  }
  return order;
}

int usual_host_cables(const SwitchGraph& graph) {
  // Counting cables, not hosts, keeps stray single adapters from outvoting the real hosts.
  std::map<std::size_t, std::size_t> cables;
  for (const auto& host : graph.hosts) cables[host.switches.size()] += host.switches.size();
  if (cables.empty()) return 0;
  return static_cast<int>(
      std::ranges::max_element(cables, {}, [](const auto& entry) { return entry.second; })->first);
}

void join_fabric(Topology& topology, Fabric fabric, int nics, const Assumptions& assumptions) {
  topology.fabric = std::move(fabric);
  if (topology.fabric.kind != FabricKind::graph) return;
  SwitchGraph& graph = topology.fabric.graph;
  if (nics == 0) {
    for (const NodeType& type : topology.node_types) nics = std::max(nics, type.nic_count());
  }
  fit_cables_to_nics(graph, nics, assumptions);
  slow_nics_to_cables(topology, assumptions);
  if (topology.node_count() > 1) return;
  const int usual = usual_host_cables(graph);
  const auto partial = std::ranges::find_if(
      graph.hosts, [&](const auto& host) { return !is_fully_cabled(host, usual); });
  const int full = static_cast<int>(partial - graph.hosts.begin());
  topology.node_types.front().count = std::max(full, 1);
}

}  // namespace collsim::importers
