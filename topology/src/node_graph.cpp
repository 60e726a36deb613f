#include "collsim/topology/node_graph.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/connected_components.hpp>

#include "collsim/core/text.hpp"

namespace collsim {
namespace {

using Graph =
    boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, int>;

template <typename Relax>
struct EdgeVisitor : boost::default_bfs_visitor {
  Relax* relax;
  void examine_edge(Graph::edge_descriptor edge, const Graph& graph) { (*relax)(graph[edge]); }
};

/// For each device, the first NVSwitch that serves the same GPUs, or else the device itself.
std::vector<int> merged_switches(const NodeType& type) {
  std::vector<std::set<int>> served(type.devices.size());
  for (const Link& link : type.links) {
    if (type.devices[link.to].kind == DeviceKind::gpu) served[link.from].insert(link.to);
    if (type.devices[link.from].kind == DeviceKind::gpu) served[link.to].insert(link.from);
  }
  std::map<std::set<int>, int> first_serving;
  std::vector<int> merged;
  for (int d = 0; d < std::ssize(type.devices); ++d) {
    const bool is_switch = type.devices[d].kind == DeviceKind::nvswitch;
    merged.push_back(is_switch ? first_serving.emplace(served[d], d).first->second : d);
  }
  return merged;
}

bool forwards_traffic(DeviceKind kind) {
  return kind != DeviceKind::gpu && kind != DeviceKind::nic;
}

}  // namespace

const NameTable<PathType>& path_type_names() {
  using enum PathType;
  static const NameTable<PathType> names("path type", {{"LOC", loc},
                                                       {"NVL", nvl},
                                                       {"NVB", nvb},
                                                       {"C2C", c2c},
                                                       {"PIX", pix},
                                                       {"PXB", pxb},
                                                       {"P2C", p2c},
                                                       {"PXN", pxn},
                                                       {"PHB", phb},
                                                       {"SYS", sys},
                                                       {"DIS", none}});
  return names;
}

NodeGraph::NodeGraph(const NodeType& type, int nodes, const std::vector<Outage>& outages)
    : nodes_(nodes),
      rails_(static_cast<int>(type.devices_of(DeviceKind::nic).size())),
      vertices_(nodes) {
  if (std::ssize(type.devices) * nodes > most_devices_in_a_domain) {
    throw InputError("an NVLink domain of {} nodes holds more than the limit of {} devices", nodes,
                     most_devices_in_a_domain);
  }
  add_devices(type);
  remove_nics(outages);
  add_edges(type, outages);
  find_paths();
  find_neighbours();
  // A NIC behind a failed switch is lost too.
  std::erase_if(nics_, [&](int nic) {
    return !outages.empty() && std::ranges::all_of(gpus_, [&](int gpu) {
      return reach(gpu, nic).type == PathType::none;
    });
  });
}

int NodeGraph::nic_on(int node, int rail) const {
  const auto place_of = [&](int nic) { return std::pair(node_of(nic), number_of(nic)); };
  const auto found = std::ranges::lower_bound(nics_, std::pair(node, rail), {}, place_of);
  return found != nics_.end() && place_of(*found) == std::pair(node, rail) ? *found : -1;
}

void NodeGraph::add_devices(const NodeType& type) {
  const std::vector<int> merged = merged_switches(type);
  for (int node = 0; node < nodes_; ++node) {
    std::map<DeviceKind, int> numbers;
    for (int d = 0; d < std::ssize(type.devices); ++d) {
      const Device& device = type.devices[d];
      if (device.kind == DeviceKind::nvswitch && (node > 0 || merged[d] != d)) {
        vertices_[node].push_back(vertices_[0][merged[d]]);
        continue;
      }
      const int vertex = static_cast<int>(devices_.size());
      vertices_[node].push_back(vertex);
      devices_.push_back(device);
      places_.push_back({.node = node, .number = numbers[device.kind]++});
      if (device.kind == DeviceKind::gpu) gpus_.push_back(vertex);
      if (device.kind == DeviceKind::nic) nics_.push_back(vertex);
      if (device.kind == DeviceKind::cpu) cpus_.push_back(vertex);
    }
  }
}

/// A striped NIC goes on with the devices that it has left.
void NodeGraph::remove_nics(const std::vector<Outage>& outages) {
  for (const auto& [node, part] : outages) {
    Device& device = devices_[vertex_of(node, part.device)];
    if (device.kind == DeviceKind::nic) device.port.count = part.kind ? device.port.count - 1 : 0;
  }
  std::erase_if(nics_, [&](int nic) { return devices_[nic].port.count <= 0; });
}

void NodeGraph::add_edges(const NodeType& type, const std::vector<Outage>& outages) {
  const auto has_failed = [&](int node, const Link& link) {
    return std::ranges::any_of(outages, [&](const Outage& outage) {
      const NodePart& part = outage.part;
      const bool is_shared = type.devices[part.device].kind == DeviceKind::nvswitch;
      return (outage.node == node || is_shared) && link.kind == part.kind.value_or(link.kind) &&
             (link.from == part.device || link.to == part.device);
    });
  };
  std::map<std::tuple<int, int, LinkKind>, std::size_t> edge_between;
  const auto join = [&](int a, int b, LinkKind kind, Rate bandwidth, int count, Seconds latency) {
    const auto [entry, is_new] =
        edge_between.emplace(std::tuple(std::min(a, b), std::max(a, b), kind), edges_.size());
    if (is_new) {
      edges_.push_back({a, b, kind, {}, 0, latency});
      edges_.push_back({b, a, kind, {}, 0, latency});
    }
    for (const std::size_t e : {entry->second, entry->second + 1}) {
      edges_[e].bandwidth.bytes_per_second += bandwidth.bytes_per_second * count;
      edges_[e].count += count;
    }
  };
  for (int node = 0; node < nodes_; ++node) {
    const std::vector<int>& vertex = vertices_[node];
    for (const Link& link : type.links) {
      if (vertex[link.from] == vertex[link.to] || has_failed(node, link)) continue;
      join(vertex[link.from], vertex[link.to], link.kind, link.bandwidth, link.count, link.latency);
    }
  }
  for (const int nic : nics_) {
    const Port& port = devices_[nic].port;
    places_[nic].port = static_cast<int>(edges_.size());
    join(nic, outside, LinkKind::network, port.bandwidth, port.count,
         usual_latency(LinkKind::network));
  }
}

PathType NodeGraph::type_after(const Edge& edge, const Step& before) const {
  const DeviceKind from = devices_[edge.from].kind;
  const DeviceKind to = devices_[edge.to].kind;
  PathType type = PathType::pix;
  if (is_scale_up(edge.kind)) {
    type = PathType::nvl;
  } else if (edge.kind == LinkKind::c2c) {
    type = PathType::c2c;
  } else if (edge.kind == LinkKind::cpu) {
    type = PathType::sys;
  } else if (from == DeviceKind::cpu || to == DeviceKind::cpu) {
    type = PathType::phb;
  } else if (from == DeviceKind::pcie_switch && to == DeviceKind::pcie_switch) {
    type = PathType::pxb;
  }
  const auto [nearer, farther] = std::minmax(type, before.reach.type);
  if (nearer == PathType::c2c && farther == PathType::phb) return PathType::p2c;
  return before.reach.type == PathType::p2c && type == PathType::phb ? PathType::p2c : farther;
}

void NodeGraph::find_paths() {
  const int size = static_cast<int>(devices_.size());
  // Vertex size + d stands for device d as a path's start, where a GPU or NIC may be left.
  Graph graph(2 * devices_.size());
  for (int e = 0; e < std::ssize(edges_); ++e) {
    const Edge& edge = edges_[e];
    if (edge.kind == LinkKind::network) continue;
    boost::add_edge(size + edge.from, edge.to, e, graph);
    if (forwards_traffic(devices_[edge.from].kind)) boost::add_edge(edge.from, edge.to, e, graph);
  }
  steps_.resize(devices_.size() * devices_.size());
  std::vector<boost::default_color_type> colours(2 * devices_.size());
  for (int source = 0; source < size; ++source) {
    Step* const row = &steps_[source * devices_.size()];
    row[source].reach = {PathType::loc, 0, Rate{std::numeric_limits<double>::infinity()}};
    auto relax = [&](int e) {
      const Edge& edge = edges_[e];
      const Step& before = row[edge.from];
      const Reach offer{type_after(edge, before), before.reach.hops + 1,
                        std::min(before.reach.width, edge.bandwidth)};
      const Reach& known = row[edge.to].reach;
      if (known.type == PathType::none || (offer.hops == known.hops && offer.width > known.width)) {
        row[edge.to] = {offer, e};
      }
    };
    boost::breadth_first_search(
        graph, size + source,
        boost::visitor(EdgeVisitor<decltype(relax)>{{}, &relax}).color_map(colours.data()));
  }
}

void NodeGraph::find_neighbours() {
  for (int d = 0; d < std::ssize(devices_); ++d) {
    int& nearest = places_[d].cpu;
    for (const int cpu : cpus_) {
      if (reach(d, cpu).type == PathType::none) continue;
      if (nearest < 0 || reach(d, cpu).hops < reach(d, nearest).hops) nearest = cpu;
    }
  }
  for (const Edge& edge : edges_) {
    if (edge.kind != LinkKind::network && devices_[edge.to].kind == DeviceKind::nvswitch) {
      places_[edge.from].nvswitch = edge.to;
    }
  }
}

void check_node_type(const NodeType& type) {
  const std::vector<int> gpus = type.devices_of(DeviceKind::gpu);
  if (gpus.empty()) {
    throw InputError(R"(the node has no GPU. Add a device of kind gpu, or give a cpu its "ranks")");
  }
  const auto is_core = [&](int gpu) { return type.devices[gpu].model == core_model; };
  if (std::ranges::any_of(gpus, is_core) && !std::ranges::all_of(gpus, is_core)) {
    throw InputError(R"(the node has both GPUs and a cpu with "ranks". Remove one or the other)");
  }
  if (type.nvlink_domain_nodes > 1 && type.devices_of(DeviceKind::nvswitch).empty()) {
    throw InputError("an NVLink domain of several nodes needs a device of kind nvswitch. Add one");
  }
  boost::adjacency_list<boost::vecS, boost::vecS, boost::undirectedS> graph(type.devices.size());
  for (const Link& link : type.links) boost::add_edge(link.from, link.to, graph);
  std::vector<int> component(type.devices.size());
  std::vector<boost::default_color_type> colours(type.devices.size());
  boost::connected_components(graph, component.data(), boost::color_map(colours.data()));
  for (std::size_t d = 0; d < type.devices.size(); ++d) {
    if (component[d] != component[gpus.front()]) {
      throw InputError("the graph is disconnected: no link leads from {} to {}. Add one",
                       quote(type.devices[gpus.front()].name), quote(type.devices[d].name));
    }
  }
}

}  // namespace collsim
