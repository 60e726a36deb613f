#pragma once

#include <string>

#include "collsim/topology/topology.hpp"

namespace collsim {

/// A Graphviz drawing of one node of each kind, joined to the fabric.
std::string write_topology_dot(const Topology& topology);

}  // namespace collsim
