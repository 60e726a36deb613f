#include "cost/transport.hpp"

#include <algorithm>

#include "collsim/topology/all_pairs.hpp"

namespace collsim {
namespace {

using enum Parameter;
using std::string_view_literals::operator""sv;

struct KernelParameters {
  Parameter step;
  Parameter latency;
  Parameter rate;
};

bool has_flags(Mechanism mechanism) {
  return mechanism == Mechanism::ll || mechanism == Mechanism::ll128;
}

bool is_kernel(Mechanism mechanism) {
  return has_flags(mechanism) || mechanism == Mechanism::simple;
}

KernelParameters parameters_of(Mechanism mechanism) {
  if (mechanism == Mechanism::ll) return {ll_step, ll_latency, ll_rate};
  if (mechanism == Mechanism::ll128) return {ll128_step, ll128_latency, ll128_rate};
  return {simple_step, simple_latency, simple_rate};
}

/// The payload with its flags.
double wire_bytes(const Move& move) {
  if (move.primitive.mechanism == Mechanism::ll) return 2 * move.bytes;
  return move.primitive.mechanism == Mechanism::ll128 ? move.bytes * 128 / 120 : move.bytes;
}

void take_at_least(Leg& leg, double seconds) {
  leg.shortest = std::max(leg.shortest, Seconds(seconds));
}

/// Where a rank's data lives: on its GPU, or for a host library in the memory of the GPU's CPU.
int home_of(const Move& move, const NodeGraph& graph, int gpu) {
  return move.primitive.mechanism == Mechanism::host && graph.cpu_of(gpu) >= 0 ? graph.cpu_of(gpu)
                                                                               : gpu;
}

/// Where no path joins the NICs that the library chose, the sender borrows one that reaches the
/// receiver's, or else the receiver one that the sender's reaches, or else both borrow.
template <typename CanUse>
std::optional<NicPair> connected_nics(const Cluster& cluster, const Domain& from, const Domain& to,
                                      NicPair chosen, int turn, CanUse can_use) {
  const auto part_of = [&](const Domain& domain, int nic) {
    return cluster.network().component_of(cluster.switch_of(domain, nic));
  };
  if (part_of(from, chosen.sending) == part_of(to, chosen.receiving)) return chosen;
  const auto detour = [](const Domain& domain, int nic, int own) {
    return nic == own ? 0 : 2 + (domain.graph->node_of(nic) != domain.graph->node_of(own) ? 4 : 0);
  };
  std::vector<NicPair> best;
  int least = std::numeric_limits<int>::max();
  for (const int sending : from.graph->nics()) {
    for (const int receiving : to.graph->nics()) {
      const int cost =
          2 * detour(from, sending, chosen.sending) + 3 * detour(to, receiving, chosen.receiving);
      if (cost > least || part_of(from, sending) != part_of(to, receiving) ||
          !can_use(NicPair{sending, receiving}))
        continue;
      if (std::exchange(least, cost) > cost) best.clear();
      best.push_back({sending, receiving});
    }
  }
  if (best.empty()) return std::nullopt;
  return best[turn % best.size()];
}

InputError no_path(const Domain& from, const Domain& to) {
  return InputError(
      "the fabric has no path from node {} to node {}. Fail less, or place the job elsewhere",
      from.first_node, to.first_node);
}

}  // namespace

Transport::Transport(const Communicator& communicator, const Wiring& wiring,
                     const Resources& resources, ProfileView& profile, bool latency_only)
    : communicator_(communicator),
      wiring_(wiring),
      resources_(resources),
      profile_(profile),
      latency_only_(latency_only) {
  for (const Communicator::Layout& layout : communicator.layouts()) {
    auto& parts = parts_.emplace_back(layout.graph->devices().size());
    for (const auto* devices : {&layout.gpus, &layout.graph->nics()}) {
      for (const int d : *devices)
        parts[d] = profile.part_named(part_name(layout.graph->devices()[d]));
    }
  }
}

Transport::End Transport::end_of(int rank) const {
  const Communicator::Binding& binding = communicator_.binding(rank);
  const Communicator::Site& site = communicator_.sites()[binding.site];
  return {site.domain, &(*wiring_.routes)[site.layout],    site.layout, binding.device,
          binding.gpu, parts_[site.layout][binding.device]};
}

HopCost Transport::price(Move move, const FabricPath* path) {
  if (latency_only_) move.bytes = 0;
  HopCost cost;
  cost.legs.emplace_back();
  if (move.primitive.mechanism == Mechanism::none) return cost;
  const auto [rank, other] = std::minmax(move.from, move.to);
  if (rank == other) {
    price_copy(move, end_of(rank), cost);
  } else if (other >= communicator_.ranks() && other != communicator_.fabric_endpoint()) {
    price_multicast(move, end_of(rank), cost);
  } else if (other < communicator_.ranks() &&
             communicator_.binding(rank).site == communicator_.binding(other).site) {
    price_peer(move, end_of(move.from), end_of(move.to), cost);
  } else {
    price_network(move, path, cost);
  }
  cost.legs.front().sender_demands = cost.legs.front().demands.size();
  cost.latency += cost.flight;
  return cost;
}

/// The sender's own effort: its thread blocks, copy engine or core.
void Transport::add_sender(const Move& move, const End& from, Leg& leg, bool is_local) {
  const Primitive& primitive = move.primitive;
  if (primitive.mechanism == Mechanism::dma) {
    leg.overhead = Seconds(profile_(dma_step, from.part));
    return;
  }
  if (primitive.mechanism == Mechanism::host) {
    leg.demands.push_back(
        {resources_.proxy_of(from.gpu), profile_(cpu_step) + move.bytes / profile_(cpu_copy_rate)});
    return;
  }
  const KernelParameters kernel = parameters_of(primitive.mechanism);
  const bool is_simple = primitive.mechanism == Mechanism::simple;
  Parameter rate = is_simple && is_local ? copy_rate : kernel.rate;
  if (primitive.role == BlockRole::exchange) rate = is_simple ? exchange_rate : exchange_ll_rate;
  double block_time = move.bytes / profile_(rate, from.part);
  if (primitive.role == BlockRole::tree) block_time /= profile_(tree_share, from.part);
  leg.overhead = Seconds(profile_(kernel.step, from.part));
  take_at_least(leg, block_time / primitive.blocks);
  if (primitive.pool > 0)
    leg.demands.push_back({resources_.blocks_of(from.gpu), block_time / primitive.pool});
}

void Transport::limit_to(Parameter block_rate, const Move& move, const End& from, Leg& leg) {
  if (!is_kernel(move.primitive.mechanism)) return;
  take_at_least(leg, wire_bytes(move) / profile_(block_rate, from.part) /
                         std::max(move.primitive.blocks, 1.0));
}

void Transport::add_edge(const Move& move, const End& end, int edge, HopCost& cost) {
  const Edge& link = end.domain->graph->edges()[edge];
  double efficiency = 1;
  if (is_scale_up(link.kind)) {
    Parameter parameter =
        move.primitive.mechanism == Mechanism::dma ? dma_efficiency : link_efficiency;
    if (std::max(move.from, move.to) >= communicator_.ranks()) parameter = multicast_efficiency;
    efficiency = profile_(parameter, end.part);
    if (parameter == multicast_efficiency) {
      efficiency /= 1 + profile_(multicast_fan_cost, end.part) *
                            static_cast<double>(end.routes->gpus().size());
    }
  } else if (link.kind == LinkKind::network) {
    const ProfileView::Part nic = parts_[end.layout][std::max(link.from, link.to)];
    efficiency = profile_(nic_efficiency, nic);
    if (wiring_.has_incast) efficiency *= profile_(incast_efficiency, nic);
  } else if (link.kind != LinkKind::onchip) {
    efficiency = profile_(link.kind == LinkKind::cpu ? socket_efficiency : pcie_efficiency);
  }
  double& best = efficiencies_[static_cast<int>(link.kind)];
  best = std::max(best, efficiency);
  cost.legs.back().demands.push_back(
      {end.domain->first_link + edge, wire_bytes(move) / efficiency});
  cost.flight += link.latency;
}

void Transport::add_path(const Move& move, const End& end, int from, int to, HopCost& cost) {
  end.domain->graph->for_each_edge(from, to, [&](int edge) { add_edge(move, end, edge, cost); });
}

void Transport::price_copy(const Move& move, const End& end, HopCost& cost) {
  add_sender(move, end, cost.legs.back(), /*is_local=*/true);
  if (move.primitive.mechanism == Mechanism::dma ||
      (is_kernel(move.primitive.mechanism) && move.primitive.blocks > 1)) {
    take_at_least(cost.legs.back(), move.bytes / profile_(memory_rate, end.part));
  }
}

void Transport::price_peer(const Move& move, const End& from, const End& to, HopCost& cost) {
  Leg& leg = cost.legs.back();
  const Mechanism mechanism = move.primitive.mechanism;
  // In shared memory it is the receiver's core that copies.
  add_sender(move, mechanism == Mechanism::host ? to : from, leg);
  if (mechanism == Mechanism::host) {
    const NodeGraph& graph = from.routes->graph();
    const int source = home_of(move, graph, from.device);
    const int target = home_of(move, graph, to.device);
    if (graph.reach(source, target).type != PathType::none)
      add_path(move, from, source, target, cost);
    return;
  }
  const LocalRoute route = from.routes->between(from.device, to.device);
  from.routes->for_each_edge(route, [&](int edge) { add_edge(move, from, edge, cost); });
  cost.latency += Seconds(profile_(
      mechanism == Mechanism::dma ? dma_latency : parameters_of(mechanism).latency, to.part));
  if (route.staged) cost.latency += Seconds(profile_(staging_latency));
  if (route.staged || route.reach.type > PathType::nvb) {
    limit_to(route.staged ? staged_block_rate : pcie_block_rate, move, from, leg);
  }
}

void Transport::price_multicast(const Move& move, const End& end, HopCost& cost) {
  Leg& leg = cost.legs.back();
  const int nvswitch = end.domain->graph->switch_of(end.device);
  if (move.from < move.to) {
    leg.overhead = Seconds(profile_(multicast_step, end.part));
    leg.demands.push_back({resources_.blocks_of(end.gpu),
                           move.bytes / profile_(multicast_rate, end.part) / move.primitive.pool});
    add_path(move, end, end.device, nvswitch, cost);
  } else {
    add_path(move, end, nvswitch, end.device, cost);
  }
  cost.latency += Seconds(profile_(multicast_latency, end.part));
}

/// Each NIC brings half of the latency, so that a hop to a reducing switch is half a hop.
void Transport::add_nic(const Move& move, const End& end, int nic, bool sends, bool staged,
                        HopCost& cost) {
  const ProfileView::Part part = parts_[end.layout][nic];
  const int port = end.domain->graph->port_of(nic);
  add_edge(move, end, sends ? port : port ^ 1, cost);
  cost.latency += Seconds(profile_(nic_latency, part) / 2);
  if (!sends && move.primitive.mechanism == Mechanism::simple) {
    cost.latency += Seconds(profile_(completion_latency, part));
    const int capability = compute_capability(end.domain->graph->devices()[end.device]);
    if (!staged && capability > 0 && capability < 90)
      cost.latency += Seconds(profile_(flush_latency, part));
  }
  if (staged) cost.latency += Seconds(profile_(staged_latency, part) / 2);
  Leg& wire = cost.legs.back();
  const double message = profile_(message_time, part) / move.slices_in_message;
  const Device& device = end.domain->graph->devices()[nic];
  const bool uses_sockets = is_kernel(move.primitive.mechanism) && device.model == "tcp"sv;
  const int stripes = device.port.count * (uses_sockets ? std::max(wiring_.socket_threads, 1) : 1);
  take_at_least(wire,
                message + wire_bytes(move) / stripes /
                              profile_(staged ? staged_connection_rate : connection_rate, part));
  if (is_kernel(move.primitive.mechanism)) {
    take_at_least(wire,
                  message + std::min(wire_bytes(move) / profile_(eager_rate, part),
                                     profile_(rendezvous_time, part) / move.slices_in_message));
  }
  double proxy = message;
  if (move.primitive.role == BlockRole::exchange) {
    proxy += profile_(operation_time, part) / static_cast<double>(move.slices_in_operation);
  }
  if (sends && move.primitive.mechanism == Mechanism::ll)
    proxy += move.bytes / profile_(nic_ll_rate, part);
  if (move.primitive.mechanism == Mechanism::host) proxy += move.bytes / profile_(cpu_copy_rate);
  if (uses_sockets && wiring_.socket_threads == 0)
    proxy += wire_bytes(move) / profile_(socket_rate, part);
  wire.demands.push_back({resources_.proxy_of(end.gpu), proxy});
}

void Transport::add_sending(const Move& move, const End& from, int nic, HopCost& cost) {
  const Mechanism mechanism = move.primitive.mechanism;
  const NodeRoutes& routes = *from.routes;
  LocalRoute route = routes.to_nic(from.device, nic);
  // With PXN, the proxy thread is that of the GPU beside the NIC.
  End proxy = from;
  if (route.via >= 0 && !route.staged) {
    const std::vector<int>& gpus = routes.graph().gpus();
    proxy.gpu = from.domain->first_gpu +
                static_cast<int>(std::ranges::find(gpus, route.via) - gpus.begin());
  }
  const bool lacks_gpudirect = route.staged && mechanism != Mechanism::host;
  if (mechanism == Mechanism::host) {
    route = routes.direct(home_of(move, routes.graph(), from.device), nic);
    // A NIC inside an accelerator has no path from the host but through that.
    if (route.reach.type == PathType::none) route = routes.to_nic(from.device, nic);
  } else if (mechanism == Mechanism::ll) {
    // The proxy must see the flags.
    const LocalRoute staged = routes.through_host(from.device, nic, from.device);
    if (staged.reach.type != PathType::none) route = staged;
  }
  if (is_kernel(mechanism)) {
    add_sender(move, from, cost.legs.back(), /*is_local=*/route.via < 0);
    cost.latency += Seconds(profile_(parameters_of(mechanism).latency, from.part));
  }
  if (route.via >= 0) add_path(move, from, route.from, route.via, cost);
  if (lacks_gpudirect) limit_to(staged_block_rate, move, from, cost.legs.back());
  cost.legs.emplace_back();
  add_path(move, from, route.via >= 0 ? route.via : route.from, nic, cost);
  add_nic(move, proxy, nic, /*sends=*/true, lacks_gpudirect, cost);
}

void Transport::add_receiving(const Move& move, const End& to, int nic, HopCost& cost) {
  LocalRoute route = to.routes->from_nic(nic, to.device);
  if (move.primitive.mechanism == Mechanism::host) {
    route = to.routes->direct(nic, home_of(move, to.routes->graph(), to.device));
    if (route.reach.type == PathType::none) route = to.routes->from_nic(nic, to.device);
  }
  add_nic(move, to, nic, /*sends=*/false, route.staged, cost);
  to.routes->for_each_edge(route, [&](int edge) { add_edge(move, to, edge, cost); });
  if (route.staged) cost.latency += Seconds(profile_(staging_latency));
}

NicPair Transport::nics_between(int sender, int receiver, int channel) const {
  const End from = end_of(sender);
  const End to = end_of(receiver);
  const NicPair chosen = wiring_.nics ? wiring_.nics(sender, receiver, channel)
                                      : NicPair{from.routes->nic_for(from.device, channel),
                                                to.routes->nic_for(to.device, channel)};
  const Cluster& cluster = communicator_.cluster();
  if (!cluster.network().is_split()) return chosen;
  const int turn = communicator_.binding(sender).position + channel;
  const auto can_use = [&](NicPair nics) {
    return from.routes->to_nic(from.device, nics.sending).reach.type != PathType::none &&
           to.routes->from_nic(nics.receiving, to.device).reach.type != PathType::none;
  };
  if (const auto nics = connected_nics(cluster, *from.domain, *to.domain, chosen, turn, can_use))
    return *nics;
  throw no_path(*from.domain, *to.domain);
}

Connection Transport::connection_of(const Move& move) const {
  const NicPair nics = nics_between(move.from, move.to, move.channel);
  return {communicator_.binding(move.from).gpu, communicator_.binding(move.to).gpu, move.channel,
          nics.sending, nics.receiving};
}

double Transport::amount_on_fabric(Move move) {
  if (latency_only_) move.bytes = 0;
  return fabric_amount(move, communicator_.site_of(move.from).layout, connection_of(move).from_nic);
}

double Transport::fabric_amount(const Move& move, int layout, int nic) {
  const double efficiency = profile_(nic_efficiency, parts_[layout][nic]);
  efficiencies_.back() = std::max(efficiencies_.back(), efficiency);
  return wire_bytes(move) / efficiency;
}

void Transport::add_fabric(const Move& move, NicPair nics, const FabricPath* given, HopCost& cost) {
  const Cluster& cluster = communicator_.cluster();
  const End from = end_of(move.from);
  const End to = end_of(move.to);
  FabricPath own;
  const Connection connection{from.gpu, to.gpu, move.channel, nics.sending, nics.receiving};
  if (given == nullptr && !route_connection(cluster, *from.domain, *to.domain, connection, own))
    throw no_path(*from.domain, *to.domain);
  const FabricPath& path = given != nullptr ? *given : own;
  const double amount = fabric_amount(move, from.layout, nics.sending);
  for (const auto& [link, share] : path.crossings)
    cost.legs.back().demands.push_back({cluster.first_fabric_link() + link, amount * share});
  cost.flight += path.latency;
}

void Transport::price_network(const Move& move, const FabricPath* path, HopCost& cost) {
  const int fabric = communicator_.fabric_endpoint();
  const int sender = move.from == fabric ? move.to : move.from;
  const int receiver = move.to == fabric ? move.from : move.to;
  const NicPair nics = nics_between(sender, receiver, move.channel);
  if (move.from != fabric) add_sending(move, end_of(sender), nics.sending, cost);
  if (sender != receiver) add_fabric(move, nics, path, cost);
  cost.legs.back().sender_demands = cost.legs.back().demands.size();
  if (move.to != fabric) add_receiving(move, end_of(receiver), nics.receiving, cost);
  // A message leaves only when it is full, and its first slice waits for its last on each leg.
  for (const Leg& leg : cost.legs) {
    double alone = leg.shortest.count();
    for (const Demand& demand : leg.demands) {
      alone = std::max(alone, demand.amount / resources_.capacities()[demand.resource]);
    }
    cost.latency += (move.slices_in_message - 1) * (leg.overhead + Seconds(alone));
  }
}

}  // namespace collsim
