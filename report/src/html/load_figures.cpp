#include <algorithm>
#include <map>

#include "collsim/core/text.hpp"
#include "collsim/topology/network/description.hpp"
#include "html/figures.hpp"

namespace collsim {
namespace {

constexpr int most_devices_drawn = 160;
constexpr std::size_t most_nodes_drawn = 4;
/// A map of more nodes or links gives each cell the busiest of several.
constexpr int most_map_columns = 128;

/// Draws one node at a time. `busy` is in microseconds for each edge, or empty.
class NodeDrawings {
 public:
  void add(const std::string& title, const NodeGraph& graph, int node,
           std::span<const double> busy) {
    const auto is_drawn = [&](int device) {
      return device == NodeGraph::outside || graph.node_of(device) == node ||
             graph.devices()[device].kind == DeviceKind::nvswitch;
    };
    if (std::ssize(graph.devices()) > most_devices_drawn * graph.nodes()) return;
    for (int id = 0; id < std::ssize(graph.devices()); ++id) {
      const Device& device = graph.devices()[id];
      if (!is_drawn(id)) continue;
      devices_.rows.push_back({title, id, device.name,
                               std::string(device_kind_names().name_of(device.kind)),
                               device.model});
    }
    for (std::size_t e = 0; e < graph.edges().size(); e += 2) {
      const Edge& edge = graph.edges()[e];
      if (!is_drawn(edge.from) || !is_drawn(edge.to)) continue;
      edges_.rows.push_back(
          {title, edge.from, edge.to, std::string(link_kind_names().name_of(edge.kind)),
           edge.bandwidth.GBps(), busy.empty() ? Cell() : Cell(std::max(busy[e], busy[e + 1]))});
    }
  }

  Figures figures(const Topology& topology) const {
    return {devices_, edges_, {"fabric", {{"description"}}, {{describe_fabric(topology)}}}};
  }

 private:
  Table devices_{"devices", {{"node"}, {"id"}, {"name"}, {"kind"}, {"model"}}};
  Table edges_{"edges", {{"node"}, {"from"}, {"to"}, {"kind"}, {"bandwidth_GBps"}, {"busy_us"}}};
};

Table load_by_kind(const Cluster& cluster, std::span<const double> busy) {
  struct Sum {
    LinkId busiest;
    std::int64_t links = 0;
    double busy = 0;
  };
  std::map<std::pair<bool, LinkKind>, Sum> sums;
  for (LinkId link = 0; link < std::ssize(busy); ++link) {
    if (busy[link] == 0) continue;
    const std::pair key(link >= cluster.first_fabric_link(), cluster.kind_of(link));
    Sum& sum = sums.try_emplace(key, Sum{link}).first->second;
    if (busy[link] > busy[sum.busiest] * (1 + 1e-9)) sum.busiest = link;
    ++sum.links;
    sum.busy += busy[link];
  }
  Table table{"link_load", {{"kind"}, {"in_use"}, {"mean_busy_us"}, {"busy_us"}, {"busiest"}}};
  for (const auto& [key, sum] : sums) {
    const auto [is_fabric, kind] = key;
    table.rows.push_back({is_fabric ? "fabric" : std::string(link_kind_names().name_of(kind)),
                          sum.links, sum.busy / static_cast<double>(sum.links), busy[sum.busiest],
                          cluster.name_of(sum.busiest)});
  }
  return table;
}

/// A row for each rail, with the nodes along it, and row -1 for the links between switches.
Table load_map(const Cluster& cluster, std::span<const double> busy) {
  std::map<std::pair<int, int>, LinkId> cells;
  const auto offer = [&](int rail, int column, LinkId link) {
    LinkId& busiest = cells.try_emplace({rail, column}, link).first->second;
    if (busy[link] > busy[busiest] * (1 + 1e-9)) busiest = link;
  };
  const int nodes_in_a_cell = divide_up(cluster.node_count(), most_map_columns);
  for (const Domain& domain : cluster.domains()) {
    if (domain.job != 0) continue;
    for (const int nic : domain.graph->nics()) {
      const int node = domain.first_node + domain.graph->node_of(nic);
      const LinkId port = domain.first_link + domain.graph->port_of(nic);
      for (const LinkId link : {port, port + 1})
        offer(domain.graph->number_of(nic), node - node % nodes_in_a_cell, link);
    }
  }
  const int between_switches = static_cast<int>(busy.size()) - cluster.first_fabric_link();
  const int links_in_a_cell = 2 * divide_up(between_switches, 2 * most_map_columns);
  for (int index = 0; index < between_switches; ++index)
    offer(-1, index / links_in_a_cell, cluster.first_fabric_link() + index);
  Table table{"load_map", {{"rail"}, {"column"}, {"busy_us"}, {"link"}}};
  for (const auto& [place, link] : cells)
    table.rows.push_back({place.first, place.second, busy[link], cluster.name_of(link)});
  return table;
}

/// `amounts` is what each link carries.
Figures figures_of_amounts(const Cluster& cluster, std::vector<double> amounts) {
  std::ranges::transform(amounts, cluster.capacities(), amounts.begin(),
                         [](double amount, double capacity) {
                           return amount > 0 ? in_microseconds(Seconds(amount / capacity)) : 0;
                         });
  const std::span<const double> busy = amounts;
  const auto in_nodes = busy.first(cluster.first_fabric_link());
  if (in_nodes.empty()) return {};
  const auto busiest =
      std::ranges::max_element(in_nodes, [](double a, double b) { return a * (1 + 1e-9) < b; }) -
      in_nodes.begin();
  const Domain& domain =
      *std::prev(std::ranges::upper_bound(cluster.domains(), busiest, {}, &Domain::first_link));
  const Edge& edge = domain.graph->edges()[busiest - domain.first_link];
  const auto node_at = [&](int device) { return device < 0 ? 0 : domain.graph->node_of(device); };
  const int node = std::max(node_at(edge.from), node_at(edge.to));
  NodeDrawings drawings;
  drawings.add(fmt::format("Node {}", domain.first_node + node), *domain.graph, node,
               busy.subspan(domain.first_link));
  Figures figures = drawings.figures(cluster.topology());
  figures.push_back(load_by_kind(cluster, busy));
  figures.push_back(load_map(cluster, busy));
  return figures;
}

}  // namespace

Figures node_figures(const Topology& topology) {
  NodeDrawings drawings;
  for (std::size_t t = 0; t < std::min(topology.node_types.size(), most_nodes_drawn); ++t) {
    const NodeType& type = topology.node_types[t];
    drawings.add(fmt::format("{} of {}", counted(type.count, "node"), type.name), NodeGraph(type),
                 0, {});
  }
  return drawings.figures(topology);
}

Figures load_figures(const LinkLoads& loads) {
  return figures_of_amounts(*loads.cluster, loads.bytes);
}

}  // namespace collsim
