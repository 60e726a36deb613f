#include "collsim/cli/inputs.hpp"
#include "collsim/topology/load.hpp"
#include "collsim/topology/local.hpp"

namespace collsim::cli {

Topology topology_from(const Arguments& arguments, Warnings& warnings) {
  if (arguments.local) return local_topology(warnings);
  if (arguments.topology.empty())
    throw InputError("--topology is required. Add --help to see the usage");
  return load_topology(arguments.topology, warnings);
}

}  // namespace collsim::cli
