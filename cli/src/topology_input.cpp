#include "topology_input.hpp"

#include "collsim/core/text.hpp"
#include "inputs.hpp"

namespace collsim::cli {

TopologySources sources_from(const Arguments& arguments) {
  if (arguments.topology.empty() && !arguments.local) {
    throw InputError("--topology is required{}. Add --help to see the usage",
                     arguments.fabric.empty() ? "" : ", for the node that --fabric joins");
  }
  return {.node = arguments.topology,
          .local = arguments.local,
          .fabric = arguments.fabric,
          .has_several_nodes = to_number(trim(arguments.nodes)) > 1,
          .settings = arguments.settings};
}

Topology topology_from(const Arguments& arguments, Warnings& warnings) {
  Topology topology = assemble_topology(sources_from(arguments), warnings);
  check_has_nodes(topology);
  return topology;
}

}  // namespace collsim::cli
