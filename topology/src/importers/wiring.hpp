#pragma once

#include <vector>

#include "importers/node_builder.hpp"

namespace collsim::importers {

/// Into how many unconnected parts the switches fall.
int count_pieces(const SwitchGraph& graph);

/// The switches, each before those that its cables lead to. Any on or above a cycle are left out.
std::vector<int> switches_upwards(const SwitchGraph& graph);

/// How many cables a typical host has.
int usual_host_cables(const SwitchGraph& graph);

/// Hosts with half the `usual` cables or fewer are taken for managers and storage.
inline bool is_fully_cabled(const SwitchGraph::Host& host, int usual) {
  return 2 * std::ssize(host.switches) > usual;
}

/// Puts the nodes on `fabric`, and settles what each of the two leaves to the other. `nics` is the
/// number that a node is about to be given, or 0.
void join_fabric(Topology& topology, Fabric fabric, int nics, const Assumptions& assumptions);

}  // namespace collsim::importers
