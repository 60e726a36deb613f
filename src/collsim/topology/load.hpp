#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "collsim/core/files.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim {

std::vector<std::string_view> preset_names();
Topology load_preset(std::string_view name);

/// Reads any topology format, which it tells from the content. Assumptions go to `warnings`.
Topology read_topology(const TextFile& file, Warnings& warnings);

/// A preset's name, or else the path of a file.
Topology load_topology(const std::string& name_or_path, Warnings& warnings);

}  // namespace collsim
