#include <algorithm>

#include "collsim/core/text.hpp"
#include "collsim/report/html/figures.hpp"
#include "collsim/report/reports.hpp"
#include "collsim/topology/dot.hpp"
#include "collsim/topology/topology_json.hpp"
#include "commands.hpp"
#include "inputs.hpp"
#include "topology_input.hpp"

namespace collsim::cli {
namespace {

/// Unlike a simulation, these commands take a fabric that has no nodes.
System hardware_from(const Arguments& arguments, Warnings& warnings) {
  TopologySources sources = sources_from(arguments);
  sources.format = arguments.format;
  const auto count = [](const std::string& text, std::string_view flag) {
    return text.empty() ? 0 : parse_count(text, flag, 1, most_gpus);
  };
  Setup setup{.topology = assemble_topology(sources, warnings),
              .nodes = count(arguments.nodes, "--nodes"),
              .gpus_per_node = count(arguments.gpus_per_node, "--gpus-per-node")};
  if (setup.nodes > 0 || setup.gpus_per_node > 0) check_has_nodes(setup.topology);
  for (const std::string& assignment : arguments.settings) setup.set(assignment);
  if (!setup.library.settings.empty()) {
    throw InputError(
        "{} is a setting of the library, and a topology holds only hardware. Give it to `simulate`",
        setup.library.settings.begin()->first);
  }
  setup.check_fabric_keys();
  return setup.system();
}

/// Without nodes, a fabric's hosts and their cables are what there is to count.
Report report_hardware(const System& system) {
  Report report = report_topology(system);
  const Topology& topology = system.topology;
  if (!topology.node_types.empty()) return report;
  const std::int64_t hosts = std::ssize(topology.fabric.graph.hosts);
  std::int64_t nics = 0;
  for (const auto& host : topology.fabric.graph.hosts) nics += std::ssize(host.switches);
  std::ranges::find(report.fields, "nodes", &Field::key)->value = hosts;
  std::ranges::find(report.fields, "nics", &Field::key)->value = nics;
  report.text.replace(
      0, report.text.find('\n'),
      fmt::format("{}: a fabric alone, for {} with {}. To simulate, give it as --fabric",
                  printable(topology.name), counted(hosts, "host"), counted(nics, "NIC")));
  return report;
}

Outcome outcome_of_hardware(const System& system, const Arguments& arguments) {
  Outcome outcome{report_hardware(system)};
  if (!arguments.html.empty()) outcome.figures = node_figures(system.topology);
  return outcome;
}

FileKind exported_kind(const Arguments& arguments) {
  static const NameTable<FileKind> kinds(
      "format", {{"json", FileKind::topology}, {"dot", FileKind::drawing}});
  return arguments.export_format.empty() ? FileKind::topology
                                         : kinds.parse(arguments.export_format);
}

}  // namespace

Outcome list_topologies(const Arguments& /*arguments*/, Warnings& /*warnings*/) {
  return {report_presets()};
}

Outcome show_topology(const Arguments& arguments, Warnings& warnings) {
  return outcome_of_hardware(hardware_from(arguments, warnings), arguments);
}

/// Settings can take a topology past the limits of its format.
std::string json_that_reopens(const Topology& topology) {
  TextFile file{"the result", write_topology_json(topology)};
  Warnings unused;
  located({"nothing is written, since it would not open again"},
          [&] { return read_topology(file, unused); });
  return std::move(file.text);
}

Outcome import_topology(const Arguments& arguments, Warnings& warnings) {
  if (arguments.topology.empty() && !arguments.local) {
    throw InputError("FILE is required, or --local for this machine. Add --help to see the usage");
  }
  if (arguments.local && !arguments.format.empty())
    throw InputError("--format is for a file. Drop it, or --local");
  const System system = hardware_from(arguments, warnings);
  write_file(arguments.output, json_that_reopens(system.topology));
  return outcome_of_hardware(system, arguments);
}

Outcome export_topology(const Arguments& arguments, Warnings& warnings) {
  const bool is_json = exported_kind(arguments) == FileKind::topology;
  const bool has_report = arguments.json || arguments.csv || !arguments.html.empty();
  if (has_report && arguments.output.empty()) {
    const bool asks_for_json = is_json && arguments.json && arguments.html.empty();
    if (!asks_for_json) throw InputError("the export takes the standard output. Give it -o FILE");
  }
  if (!arguments.gpus_per_node.empty()) {
    throw InputError(
        "--gpus-per-node belongs to a job, and an export holds whole nodes. Give it to `simulate`");
  }
  const System system = hardware_from(arguments, warnings);
  const std::string text =
      is_json ? json_that_reopens(system.topology) : write_topology_dot(system.topology);
  if (arguments.output.empty()) return {{text}};
  write_file(arguments.output, text);
  return has_report ? outcome_of_hardware(system, arguments) : Outcome();
}

void declare_topology(CLI::App& app, Arguments& given) {
  CLI::App& topology = add_family(app, "topology", "List, show, import and export hardware");
  Options(topology, given, list_topologies, "list", "List the presets", "topology list").tables();
  Options(topology, given, show_topology, "show", "Show a system's devices, links and paths",
          "topology show --topology aws-p4d --nodes 2")
      .tables()
      .hardware();
  Options(topology, given, import_topology, "import",
          "Convert another tool's description of a node or fabric to collsim's format",
          "topology import node.xml --fabric topology.conf -o cluster.json")
      .value("FILE", "", given.topology, "The file to convert, or a preset; - is standard input")
      .flag("--local", given.local, "In place of FILE: this machine")
      .value("--fabric", "FILE", given.fabric, "Take the switches from this file")
      .value("--format", "NAME", given.format, "FILE's format, where its content leaves it open")
      .value("--nodes", "N", given.nodes, "How many nodes")
      .list("--set", "KEY=VALUE", given.settings, "Replace an assumption (nic.bandwidth=400Gb/s)")
      .value("-o,--output", "FILE", given.output, "The topology to write")
      .writes(FileKind::topology)
      .required()
      .tables();
  Options(topology, given, export_topology, "export",
          "Write a system as JSON to edit, or as a Graphviz drawing",
          "topology export --topology dgx-h100 --to json -o mine.json")
      .value("--to", "json|dot", given.export_format, "The format (json)")
      .value("-o,--output", "FILE", given.output, "Write it here, and not to standard output")
      .writes([&given] { return exported_kind(given); })
      .tables()
      .hardware();
}

}  // namespace collsim::cli
