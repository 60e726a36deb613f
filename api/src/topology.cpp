#include "collsim/topology/dot.hpp"
#include "collsim/topology/topology_json.hpp"
#include "inputs.hpp"
#include "outputs.hpp"

namespace collsim::api {
namespace {

/// Unlike a simulation, these commands take a fabric that has no nodes.
template <typename Own>
System hardware_from(const Own& request, Warnings& warnings) {
  check_outputs(request);
  Setup setup = request.system.setup;
  setup.topology = assemble_topology(sources_from(request.system), warnings);
  if (setup.nodes > 0 || setup.gpus_per_node > 0) check_has_nodes(setup.topology);
  for (const std::string& assignment : request.system.hardware.settings) setup.set(assignment);
  if (!setup.library.settings.empty()) {
    throw InputError(
        "{} is a setting of the library, and a topology holds only hardware. Give it to `simulate`",
        setup.library.settings.begin()->first);
  }
  setup.check_fabric_keys();
  return setup.system();
}

/// Settings can take a topology past the limits of its format.
std::string json_that_reopens(const Topology& topology) {
  TextFile file{"the result", write_topology_json(topology)};
  Warnings unused;
  located({"nothing is written, since it would not open again"},
          [&] { return read_topology(file, unused); });
  return std::move(file.text);
}

}  // namespace

std::vector<std::string_view> run(const PresetsRequest& request, Warnings& /*warnings*/) {
  check_outputs(request);
  return preset_names();
}

TopologyResult run(const ShowTopologyRequest& request, Warnings& warnings) {
  return {hardware_from(request, warnings)};
}

TopologyResult run(const ImportTopologyRequest& request, Warnings& warnings) {
  if (!request.system.names_hardware())
    throw InputError("FILE is required, or {} for this machine. Add {} to see the usage",
                     flag::local, flag::help);
  TopologyResult result{hardware_from(request, warnings)};
  write_file(request.output, json_that_reopens(result.system.topology));
  return result;
}

TopologyResult run(const ExportTopologyRequest& request, Warnings& warnings) {
  const bool is_json = request.kind == FileKind::topology;
  if (request.output.empty() &&
      (request.csv || !request.html.empty() || (request.json && !is_json)))
    throw InputError("the export takes the standard output. Give it -o FILE");
  if (request.system.setup.gpus_per_node > 0) {
    throw InputError("{} belongs to a job, and an export holds whole nodes. Give it to `simulate`",
                     flag::gpus_per_node);
  }
  TopologyResult result{hardware_from(request, warnings)};
  const Topology& topology = result.system.topology;
  result.document = is_json ? json_that_reopens(topology) : write_topology_dot(topology);
  if (!request.output.empty()) write_file(request.output, std::exchange(result.document, {}));
  return result;
}

}  // namespace collsim::api
