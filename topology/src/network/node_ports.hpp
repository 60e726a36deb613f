#pragma once

#include "collsim/topology/topology.hpp"

namespace collsim {

/// What a node asks of the fabric. Rates are in bytes a second.
struct NodePorts {
  std::vector<double> rails{1};  ///< the rate of each NIC, as the library sees them
  int cables = 1;                ///< a striped NIC has several
  double fastest = 1;
  double total = 1;

  /// The rate of a cable between two switches.
  double cable_for(const Fabric& fabric) const;
};

/// The most that any kind of node asks, which is what a fabric is built for.
NodePorts widest_ports(const Topology& topology);

/// How many cables of one rate it takes to carry another.
int cables_for(double capacity, double cable);

}  // namespace collsim
