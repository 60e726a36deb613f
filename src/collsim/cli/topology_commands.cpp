#include "collsim/cli/commands.hpp"
#include "collsim/cli/inputs.hpp"
#include "collsim/report/reports.hpp"
#include "collsim/topology/dot.hpp"
#include "collsim/topology/topology_json.hpp"

namespace collsim::cli {

Outcome list_topologies(const Arguments& /*arguments*/, Warnings& /*warnings*/) {
  return {report_presets()};
}

Outcome show_topology(const Arguments& arguments, Warnings& warnings) {
  const System system = setup_from(arguments, warnings).system();
  return {report_topology(system)};
}

Outcome import_topology(const Arguments& arguments, Warnings& warnings) {
  check_output_is_no_input(arguments);
  const System system = setup_from(arguments, warnings).system();
  write_file(arguments.output, write_topology_json(system.topology));
  return {report_topology(system)};
}

Outcome export_topology(const Arguments& arguments, Warnings& warnings) {
  static const NameTable<std::string (*)(const Topology&)> writers(
      "format", {{"json", write_topology_json}, {"dot", write_topology_dot}});
  const auto write =
      writers.parse(arguments.export_format.empty() ? "json" : arguments.export_format);
  const std::string text = write(setup_from(arguments, warnings).system().topology);
  if (arguments.output.empty()) return {{text}};
  write_file(arguments.output, text);
  return {};
}

void declare_topology(CLI::App& app, Arguments& given) {
  CLI::App& topology = add_family(app, "topology", "List, show, import and export hardware");
  Options(topology, given, list_topologies, "list", "List the presets", "topology list").tables();
  Options(topology, given, show_topology, "show", "Show a system's devices, links and paths",
          "topology show --topology aws-p4d --nodes 2")
      .tables()
      .hardware();
  Options(topology, given, import_topology, "import",
          "Convert NCCL's topology XML to collsim's format",
          "topology import node.xml -o node.json")
      .value("FILE", "", given.topology, "The file to convert")
      .required()
      .value("-o,--output", "FILE", given.output, "The topology to write")
      .required()
      .tables();
  Options(topology, given, export_topology, "export",
          "Write a system as JSON to edit, or as a Graphviz drawing",
          "topology export --topology dgx-h100 --to json -o mine.json")
      .value("--to", "json|dot", given.export_format, "The format (json)")
      .value("-o,--output", "FILE", given.output, "Write it here, and not to standard output")
      .hardware();
}

}  // namespace collsim::cli
