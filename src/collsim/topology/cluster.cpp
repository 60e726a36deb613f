#include "collsim/topology/cluster.hpp"

#include <algorithm>
#include <cmath>

#include <boost/pending/disjoint_sets.hpp>

#include "collsim/core/text.hpp"
#include "collsim/topology/all_pairs.hpp"
#include "collsim/topology/network/fat_tree.hpp"
#include "collsim/topology/network/slots.hpp"

namespace collsim {
namespace {

void check_fraction(std::string_view link, double fraction) {
  if (fraction >= 1e-6 && fraction <= 1) return;
  throw InputError(
      "{} is to keep {} of its rate. Give a fraction above 0, up to 1, or lose it with --fail",
      quote(link), fraction);
}

}  // namespace

Cluster::Cluster(Topology topology, Conditions conditions)
    : topology_(std::move(topology)),
      conditions_(std::move(conditions)),
      memo_(std::make_shared<AllPairsMemo>()) {
  for (const Degradation& fault : conditions_.degradations)
    check_fraction(fault.link, fault.fraction);
  const std::vector<Domain> domains = list_domains();
  add_network(domains);
  add_islands(domains, find_outages(domains));
  first_fabric_link_ = static_cast<LinkId>(capacities_.size());
  capacities_.insert(capacities_.end(), network_->capacities().begin(),
                     network_->capacities().end());
  bool fabric_is_slow = false;
  for (const Degradation& fault : conditions_.degradations) {
    const bool in_fabric = names_fabric_part(fault.link);
    fabric_is_slow |= in_fabric;
    if (!in_fabric) degrade_in_node(fault.link, fault.fraction);
  }
  if (fabric_is_slow) slow_nics_of_slow_switches();
}

std::vector<Cluster::Domain> Cluster::list_domains() const {
  std::vector<Domain> domains;
  int first_node = 0;
  std::int64_t gpus = 0;
  const auto add = [&](const NodeType& type, int count, int job) {
    gpus += std::int64_t{count} * type.gpu_count();
    if (gpus > most_gpus)
      throw InputError("{} GPUs are more than the limit of {}", gpus, most_gpus);
    // Schedulers give a job equal shares of the NVLink domains that it spans.
    const int shares = divide_up(count, type.nvlink_domain_nodes);
    for (int share = 0; share < shares; ++share) {
      const int nodes = count / shares + (share < count % shares ? 1 : 0);
      domains.push_back({&type, first_node, nodes, job});
      first_node += nodes;
    }
  };
  for (const NodeType& type : topology_.node_types) add(type, type.count, 0);
  for (int job = 0; const int nodes : conditions_.other_jobs)
    add(topology_.node_types.front(), nodes, ++job);
  return domains;
}

void Cluster::add_network(const std::vector<Domain>& domains) {
  std::vector<int> sizes(domains.size());
  std::ranges::transform(domains, sizes.begin(), &Domain::nodes);
  Slots slots = place_nodes(topology_, conditions_.placement, sizes);
  slots_ = std::move(slots.taken);
  const FabricKind kind = topology_.fabric.kind;
  if (kind == FabricKind::rail || kind == FabricKind::rail_only) {
    // An NVLink domain stays under one group of leaves.
    for (const Domain& domain : domains)
      std::fill_n(&slots_[domain.first_node], domain.nodes, int{slots_[domain.first_node]});
  }
  std::vector<FabricFault> faults;
  for (const Degradation& fault : conditions_.degradations) {
    if (names_fabric_part(fault.link)) faults.push_back({fault.link, fault.fraction});
  }
  for (const Failure& fault : conditions_.failures) {
    if (names_fabric_part(fault.link)) faults.push_back({fault.link, 0});
  }
  network_ = make_network(topology_, slots.count, slots_, faults);
}

Cluster::Outages Cluster::find_outages(const std::vector<Domain>& domains) const {
  Outages outages;
  bool fabric_has_failure = false;
  for (const Failure& fault : conditions_.failures) {
    if (names_fabric_part(fault.link)) {
      fabric_has_failure = true;
      continue;
    }
    const NodePartName name(fault.link, static_cast<int>(slots_.size()));
    const auto domain =
        std::prev(std::ranges::upper_bound(domains, name.node(), {}, &Domain::first_node));
    outages[domain - domains.begin()].push_back(
        {name.node() - domain->first_node, name.part_in(*domain->type)});
  }
  for (int d = 0; fabric_has_failure && d < std::ssize(domains); ++d) {
    const NodeType& type = *domains[d].type;
    const std::vector<int> nics = type.devices_of(DeviceKind::nic);
    const auto rails = static_cast<int>(nics.size());
    for (int node = 0; node < domains[d].nodes; ++node) {
      for (int rail = 0; rail < rails; ++rail) {
        const int at = network_->switch_at(slots_[domains[d].first_node + node], rail, rails);
        if (network_->health_of(at) == 0) outages[d].push_back({node, {nics[rail]}});
      }
    }
  }
  return outages;
}

void Cluster::add_islands(const std::vector<Domain>& domains, const Outages& outages) {
  std::map<std::tuple<const NodeType*, int, std::vector<Outage>>, const NodeGraph*> known;
  for (int d = 0; const Domain& domain : domains) {
    const auto found = outages.find(d++);
    std::vector<Outage> own = found != outages.end() ? found->second : std::vector<Outage>();
    std::ranges::sort(own);
    own.erase(std::unique(own.begin(), own.end()), own.end());
    const NodeGraph*& graph = known[{domain.type, domain.nodes, own}];
    if (graph == nullptr) graph = &graphs_.emplace_back(*domain.type, domain.nodes, own);
    check_link_count(std::ssize(capacities_) + std::ssize(graph->edges()) +
                     std::ssize(network_->capacities()));
    islands_.push_back({graph, domain.first_node, gpu_count_,
                        static_cast<LinkId>(capacities_.size()),
                        slots_[domain.first_node] / topology_.fabric.nodes_per_group, domain.job});
    types_.push_back(domain.type);
    for (const Edge& edge : graph->edges()) capacities_.push_back(edge.bandwidth.bytes_per_second);
    gpu_count_ += static_cast<int>(graph->gpus().size());
  }
}

void Cluster::slow_down(LinkId link, double fraction) {
  if (fraction < 1) slowed_links_.try_emplace(link, capacities_[link]);
  capacities_[link] *= fraction;
}

void Cluster::slow_nics_of_slow_switches() {
  for (const Island& island : islands_) {
    for (const int nic : island.graph->nics()) {
      const double health = network_->health_of(switch_of(island, nic));
      const LinkId port = island.first_link + island.graph->port_of(nic);
      slow_down(port, health);
      slow_down(port + 1, health);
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

int Cluster::switch_of(const Island& island, int nic) const {
  const NodeGraph& graph = *island.graph;
  return network_->switch_at(slots_[island.first_node + graph.node_of(nic)], graph.number_of(nic),
                             graph.rails());
}

LinkId Cluster::uplink(int leaf_group, int rail) const {
  const auto& tree = dynamic_cast<const FatTree&>(*network_);
  const int first_leaf = tree.switch_at(leaf_group * topology_.fabric.nodes_per_group, 0, 1);
  return first_fabric_link_ + tree.uplink(first_leaf + rail, 0);
}

std::vector<int> Cluster::cut_off_islands() const {
  const auto own = static_cast<int>(std::ranges::count(islands_, 0, &Island::job));
  boost::disjoint_sets_with_storage<> sets(own);
  std::map<int, int> first_in_component;
  for (int i = 0; i < own; ++i) {
    for (const int nic : islands_[i].graph->nics()) {
      const int component = network_->component_of(switch_of(islands_[i], nic));
      sets.union_set(i, first_in_component.try_emplace(component, i).first->second);
    }
  }
  std::vector<int> sizes(own);
  for (int i = 0; i < own; ++i) ++sizes[sets.find_set(i)];
  const auto largest = std::ranges::max_element(sizes) - sizes.begin();
  std::vector<int> cut_off;
  for (int i = 0; i < own; ++i) {
    if (std::cmp_not_equal(sets.find_set(i), largest)) cut_off.push_back(i);
  }
  return cut_off;
}

LinkKind Cluster::kind_of(LinkId link) const {
  if (link >= first_fabric_link_) return LinkKind::network;
  const Island& island = island_with(link);
  return island.graph->edges()[link - island.first_link].kind;
}

std::string Cluster::name_of(LinkId link) const {
  if (link >= first_fabric_link_) return network_->name_of(link - first_fabric_link_);
  const Island& island = island_with(link);
  const NodeGraph& graph = *island.graph;
  const Edge& edge = graph.edges()[link - island.first_link];
  if (edge.kind == LinkKind::network) {
    const int nic = std::max(edge.from, edge.to);
    const NodeType& type = *types_[&island - islands_.data()];
    const std::vector<int> nics = type.devices_of(DeviceKind::nic);
    int index = 0;
    for (int rail = 0; rail < graph.number_of(nic); ++rail)
      index += type.devices[nics[rail]].port.count;
    return fmt::format("nic:{}:{}", island.first_node + graph.node_of(nic), index);
  }
  return fmt::format(
      "{} {} to {} on node {}", link_kind_names().name_of(edge.kind),
      graph.devices()[edge.from].name, graph.devices()[edge.to].name,
      island.first_node + std::max(graph.node_of(edge.from), graph.node_of(edge.to)));
}

void Cluster::degrade_in_node(std::string_view link, double fraction) {
  const NodePartName name(link, static_cast<int>(slots_.size()));
  const auto island =
      std::prev(std::ranges::upper_bound(islands_, name.node(), {}, &Island::first_node));
  const NodePart part = name.part_in(*types_[island - islands_.begin()]);
  const int vertex = island->graph->vertex_of(name.node() - island->first_node, part.device);
  for (LinkId id = island->first_link; const Edge& edge : island->graph->edges()) {
    const bool touches = edge.from == vertex || edge.to == vertex;
    if (touches && edge.kind == part.kind.value_or(edge.kind)) slow_down(id, fraction);
    ++id;
  }
}

void Cluster::degrade(std::string_view link, double fraction) {
  Conditions worse = conditions_;
  worse.degradations.push_back({std::string(link), fraction});
  if (names_fabric_part(link)) {
    *this = Cluster(topology_, std::move(worse));
    return;
  }
  check_fraction(link, fraction);
  degrade_in_node(link, fraction);
  conditions_ = std::move(worse);
}

}  // namespace collsim
