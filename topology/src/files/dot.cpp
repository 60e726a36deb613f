#include "collsim/topology/dot.hpp"

#include <iomanip>
#include <sstream>

#include "collsim/core/text.hpp"
#include "network/switch_graphs.hpp"

namespace collsim {

std::string write_topology_dot(const Topology& topology) {
  std::ostringstream out;
  const auto label = [&](std::string_view text) -> std::ostream& {
    return out << "label=" << std::quoted(printable(text));
  };
  out << "graph topology {\n  fabric [shape=ellipse];\n  node [shape=box];\n";
  for (std::size_t t = 0; t < topology.node_types.size(); ++t) {
    const NodeType& type = topology.node_types[t];
    out << fmt::format("  subgraph cluster_{} {{\n    ", t);
    label(fmt::format("{} x {}", type.count, type.name)) << ";\n";
    for (std::size_t d = 0; d < type.devices.size(); ++d) {
      out << fmt::format("    n{}_{} [", t, d);
      label(type.devices[d].name) << "];\n";
    }
    for (const Link& link : type.links) {
      out << fmt::format("    n{0}_{1} -- n{0}_{2} [", t, link.from, link.to);
      label(fmt::format("{} {}", link_kind_names().name_of(link.kind),
                        format_rate(link.bandwidth * link.count)))
          << "];\n";
    }
    out << "  }\n";
    for (const int nic : type.devices_of(DeviceKind::nic)) {
      const Port& port = type.devices[nic].port;
      out << fmt::format("  n{}_{} -- fabric [", t, nic);
      label(format_rate(port.bandwidth * port.count)) << "];\n";
    }
  }
  // A fat tree is too regular to need a drawing.
  if (!is_fat_tree(topology.fabric.kind)) {
    const SwitchGraph graph =
        switch_graph_of(topology, slots_in(topology.fabric, topology.node_count()));
    out << "  subgraph cluster_fabric {\n    label=fabric;\n";
    for (std::size_t s = 0; s < graph.switches.size(); ++s) {
      out << fmt::format("    s{} [", s);
      label(graph.switches[s]) << "];\n";
    }
    for (const SwitchGraph::Cable& cable : graph.cables) {
      out << fmt::format("    s{} -- s{} [", cable.from, cable.to);
      label(fmt::format("{} x {}", cable.count, format_rate(cable.bandwidth))) << "];\n";
    }
    out << "  }\n";
  }
  out << "}\n";
  return out.str();
}

}  // namespace collsim
