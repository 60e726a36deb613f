#pragma once

#include <string_view>

#include "collsim/topology/topology.hpp"

namespace collsim {

/// Applies one `--set KEY=VALUE`, such as nic.count=4, to every kind of node.
void set_hardware(Topology& topology, std::string_view key, std::string_view value);

/// Fewer NICs stay evenly spaced, and more are added beside the others.
void set_nic_count(NodeType& type, int wanted);
/// Also drops what the new kind of NIC cannot have.
void set_nic_model(Device& nic, std::string_view name);

/// Grows or shrinks the cluster. One with several kinds of node keeps its first `nodes`.
void set_node_count(Topology& topology, int nodes);

}  // namespace collsim
