#pragma once

#include <map>

#include "collsim/topology/network/network.hpp"
#include "network/fat_tree_shape.hpp"

namespace collsim {

/// What is left of each part of a fat tree that has a fault. A switch's fault is its cables' too.
struct FatTreeFaults {
  using Cables = std::map<std::pair<int, int>, double>;  ///< by lower switch and uplink

  FatTreeFaults(const FatTreeShape& shape, std::span<const FabricFault> faults);

  std::map<int, double> leaves;
  Cables leaf_uplinks;
  Cables spine_uplinks;  ///< spines are numbered through the pods
};

}  // namespace collsim
