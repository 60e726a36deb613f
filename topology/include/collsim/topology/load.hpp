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
/// A file that holds only a fabric gives no kind of node.
Topology read_topology(const TextFile& file, Warnings& warnings);

/// A preset's name, or else the path of a file.
Topology load_topology(const std::string& name_or_path, Warnings& warnings);

/// Where the hardware is described.
struct TopologySources {
  std::string node;    ///< a preset or a file; it may hold a fabric too, or only that
  std::string format;  ///< of `node`, where its content is not to tell
  bool local = false;  ///< this machine, in place of `node`
  std::string fabric;  ///< a preset or a file whose fabric replaces the node's
  bool has_several_nodes = false;
  /// KEY=VALUE changes that the caller will apply. What they replace is not warned of.
  std::vector<std::string> settings;
};

/// Joins a node and a fabric. A single node is copied to fill the fabric's hosts, and one that
/// needs NICs and lists none gets the usual ones.
Topology assemble_topology(const TopologySources& sources, Warnings& warnings);

/// Refuses a fabric that has no nodes to simulate.
void check_has_nodes(const Topology& topology);

}  // namespace collsim
