#pragma once

#include <string_view>

#include "collsim/topology/topology.hpp"

namespace collsim {

/// Applies one `--set KEY=VALUE`, such as nic.count=4, to every kind of node.
void set_hardware(Topology& topology, std::string_view key, std::string_view value);

/// Grows or shrinks the cluster. One with several kinds of node keeps its first `nodes`.
void set_node_count(Topology& topology, int nodes);

}  // namespace collsim
