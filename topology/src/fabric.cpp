#include "collsim/topology/fabric.hpp"

namespace collsim {

const NameTable<FabricKind>& fabric_kind_names() {
  using enum FabricKind;
  static const NameTable<FabricKind> names("kind of fabric", {{"rail", rail},
                                                              {"rail-only", rail_only},
                                                              {"top-of-rack", top_of_rack},
                                                              {"dragonfly", dragonfly},
                                                              {"torus", torus},
                                                              {"graph", graph},
                                                              {"rail-optimised", rail},
                                                              {"rail-optimized", rail},
                                                              {"tor", top_of_rack},
                                                              {"fat-tree", top_of_rack},
                                                              {"leaf-spine", top_of_rack}});
  return names;
}

const NameTable<Routing>& routing_names() {
  using enum Routing;
  static const NameTable<Routing> names("routing", {{"spray", spray},
                                                    {"adaptive", adaptive},
                                                    {"ecmp", ecmp},
                                                    {"even", spray},
                                                    {"spraying", spray}});
  return names;
}

}  // namespace collsim
