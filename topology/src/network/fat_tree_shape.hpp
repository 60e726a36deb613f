#pragma once

#include "collsim/topology/topology.hpp"

namespace collsim {

/// How many of everything a fat tree has. Uplink u of a leaf goes to spine u % spines of its pod,
/// and uplink u of spine s to core u % cores of those that serve every pod's spine s.
struct FatTreeShape {
  /// For a fabric with room for `slots` nodes.
  FatTreeShape(const Topology& topology, int slots);

  int leaves() const { return groups * leaves_per_group; }
  /// A pod of a rail-only fabric holds one rail.
  int pod_of(int leaf) const;
  int leaf_at(int slot, int rail) const;

  FabricParts parts() const;

  FabricKind kind;
  int slots;
  int switch_ports;
  int nodes_per_group;
  int groups;
  int leaves_per_group = 1;
  int groups_per_pod;
  int planes = 1;  ///< sets of pods that no core joins
  int pods = 1;    ///< in all planes

  double leaf_capacity = 0;  ///< of a full leaf's uplinks together, in bytes a second
  int leaf_uplinks = 1;
  int spines = 1;  ///< in each pod

  double spine_capacity = 0;
  int spine_uplinks = 0;  ///< none with two tiers
  int cores = 0;          ///< for each spine of a pod
};

}  // namespace collsim
