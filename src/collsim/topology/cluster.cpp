#include "collsim/topology/cluster.hpp"

#include <algorithm>
#include <cmath>

#include "collsim/core/text.hpp"

namespace collsim {
namespace {

constexpr std::size_t most_links = std::size_t{1} << 27;

/// The vertex of a node's NIC or GPU. Each of the devices behind a striped NIC has an index.
int device_at(const NodeGraph& graph, int node, bool is_nic, std::string_view index) {
  std::vector<int> devices;
  for (const int device : is_nic ? graph.nics() : graph.gpus()) {
    if (graph.node_of(device) != node) continue;
    devices.insert(devices.end(), graph.devices()[device].port.count, device);
  }
  if (devices.empty()) throw InputError("that node has no NIC. Name another link");
  return devices[parse_count(index, "the link's index", 0, static_cast<int>(devices.size()) - 1)];
}

}  // namespace

Cluster::Cluster(Topology topology) : topology_(std::move(topology)) {
  if (topology_.gpu_count() > most_gpus) {
    throw InputError("{} GPUs are more than the limit of {}", topology_.gpu_count(), most_gpus);
  }
  for (const NodeType& type : topology_.node_types) add_islands(type);
  add_uplinks();
}

void Cluster::add_islands(const NodeType& type) {
  // Schedulers give a job equal shares of the NVLink domains that it spans.
  const int domains = divide_up(type.count, type.nvlink_domain_nodes);
  for (int domain = 0; domain < domains; ++domain) {
    const int nodes = type.count / domains + (domain < type.count % domains ? 1 : 0);
    if (domain == 0 || graphs_.back().nodes() != nodes) graphs_.emplace_back(type, nodes);
    const NodeGraph& graph = graphs_.back();
    if (capacities_.size() + graph.edges().size() > most_links) {
      throw InputError("the cluster has more than the limit of {} links", most_links);
    }
    islands_.push_back({&graph, node_count_, gpu_count_, static_cast<LinkId>(capacities_.size()),
                        node_count_ / topology_.fabric.nodes_per_group});
    for (const Edge& edge : graph.edges()) capacities_.push_back(edge.bandwidth.bytes_per_second);
    node_count_ += nodes;
    gpu_count_ += static_cast<int>(graph.gpus().size());
    rails_ = std::max(rails_, static_cast<int>(graph.nics().size()) / nodes);
  }
}

void Cluster::add_uplinks() {
  const Fabric& fabric = topology_.fabric;
  first_uplink_ = static_cast<LinkId>(capacities_.size());
  capacities_.resize(uplink(islands_.back().leaf_group + 1, 0));
  std::vector<int> group_nodes(islands_.back().leaf_group + 1);
  for (const Island& island : islands_) group_nodes[island.leaf_group] += island.graph->nodes();
  for (const Island& island : islands_) {
    // A leaf keeps its uplinks when the job fills only part of its group.
    const double room =
        std::max(1.0, static_cast<double>(fabric.nodes_per_group) / group_nodes[island.leaf_group]);
    for (const int nic : island.graph->nics()) {
      const double share = capacities_[island.first_link + island.graph->port_of(nic)] * room /
                           fabric.oversubscription;
      const LinkId up = uplink(island.leaf_group, island.graph->number_of(nic));
      capacities_[up] += share;
      capacities_[up + 1] += share;
    }
  }
}

int Cluster::island_of(int gpu) const {
  const auto after = std::ranges::upper_bound(islands_, gpu, {}, &Island::first_gpu);
  return static_cast<int>(after - islands_.begin()) - 1;
}

const Island& Cluster::island_with(LinkId link) const {
  return *std::prev(std::ranges::upper_bound(islands_, link, {}, &Island::first_link));
}

LinkKind Cluster::kind_of(LinkId link) const {
  if (link >= first_uplink_) return LinkKind::network;
  const Island& island = island_with(link);
  return island.graph->edges()[link - island.first_link].kind;
}

std::string Cluster::name_of(LinkId link) const {
  if (link >= first_uplink_) {
    const int leaf = (link - first_uplink_) / 2;
    return fmt::format("uplinks of leaf {} in group {}", leaf % rails_, leaf / rails_);
  }
  const Island& island = island_with(link);
  const NodeGraph& graph = *island.graph;
  const Edge& edge = graph.edges()[link - island.first_link];
  if (edge.kind == LinkKind::network) {
    const int nic = std::max(edge.from, edge.to);
    int index = 0;
    for (const int other : graph.nics()) {
      if (other < nic && graph.node_of(other) == graph.node_of(nic)) {
        index += graph.devices()[other].port.count;
      }
    }
    return fmt::format("nic:{}:{}", island.first_node + graph.node_of(nic), index);
  }
  return fmt::format(
      "{} {} to {} on node {}", link_kind_names().name_of(edge.kind),
      graph.devices()[edge.from].name, graph.devices()[edge.to].name,
      island.first_node + std::max(graph.node_of(edge.from), graph.node_of(edge.to)));
}

void Cluster::degrade(std::string_view link, double fraction) {
  const auto parts = split(link, ":");
  if (parts.size() != 3) {
    throw InputError("{} names no link. Write nic:NODE:INDEX, pcie:NODE:GPU or nvlink:NODE:GPU",
                     quote(link));
  }
  if (std::isnan(fraction) || fraction < 1e-6 || fraction > 1) {
    throw InputError("{} is to keep {} of its rate. Give a fraction above 0, up to 1", quote(link),
                     fraction);
  }
  const bool is_nic = lower(parts[0]) == "nic";
  const LinkKind kind = is_nic ? LinkKind::network : link_kind_names().parse(parts[0]);
  const int node = parse_count(parts[1], "the link's node", 0, node_count_ - 1);
  const Island& island =
      *std::prev(std::ranges::upper_bound(islands_, node, {}, &Island::first_node));
  const int device = device_at(*island.graph, node - island.first_node, is_nic, parts[2]);
  bool found = false;
  for (int e = 0; e < std::ssize(island.graph->edges()); ++e) {
    const Edge& edge = island.graph->edges()[e];
    if (edge.kind != kind || (edge.from != device && edge.to != device)) continue;
    capacities_[island.first_link + e] *= fraction;
    found = true;
  }
  if (!found) throw InputError("{} names no link: that GPU has none of that kind", quote(link));
}

}  // namespace collsim
