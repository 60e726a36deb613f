#pragma once

#include <map>

#include "collsim/topology/network/network.hpp"

namespace collsim {

/// What is left of each switch of a graph, and of each cable that has a fault of its own.
struct GraphFaults {
  GraphFaults(const SwitchGraph& graph, std::span<const FabricFault> faults);

  /// `index` counts the cables between the two.
  double health_of(int from, int to, int index) const;

  std::vector<double> switches;
  std::map<std::tuple<int, int, int>, double> cables;  ///< an index of -1 stands for all
};

}  // namespace collsim
