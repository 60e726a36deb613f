#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "collsim/topology/topology.hpp"

namespace collsim {

/// Where a machine describes itself.
struct LocalMachine {
  std::string root = "/";  ///< holds sys and proc
  /// What nvidia-smi prints for these arguments; empty where it is absent or fails.
  std::function<std::string(std::string_view arguments)> nvidia_smi;
};

/// This machine as one node. Without GPUs, each of its physical cores holds a rank.
Topology local_topology(Warnings& warnings);
Topology local_topology(const LocalMachine& machine, Warnings& warnings);

}  // namespace collsim
