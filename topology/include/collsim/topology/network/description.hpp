#pragma once

#include <string>

#include "collsim/topology/topology.hpp"

namespace collsim {

/// The fabric's wiring and routing in a sentence.
std::string describe_fabric(const Topology& topology);

/// The names by which --fail and --degrade know its parts, with their ranges.
std::string list_fabric_parts(const Topology& topology);

}  // namespace collsim
