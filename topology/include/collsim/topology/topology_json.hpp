#pragma once

#include <string>

#include "collsim/core/files.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim {

inline constexpr std::string_view topology_format = "collsim-topology";
inline constexpr int topology_format_version = 1;

/// Reads collsim's own topology format, which docs/topology.md describes.
Topology read_topology_json(const TextFile& file);

/// Writes that format, with every device and link spelt out.
std::string write_topology_json(const Topology& topology);

}  // namespace collsim
