#include "importers/formats.hpp"

#include <array>

#include "collsim/core/text.hpp"
#include "collsim/topology/topology_json.hpp"
#include "files/fabric_json.hpp"
#include "files/nccl_xml.hpp"

namespace collsim::importers {
namespace {

bool is_json(std::string_view text) {
  text = trim(text);
  return text.starts_with('{') || text.starts_with("//") || text.starts_with("/*");
}

/// A file that lists its switches and hosts may leave the nodes to another.
Topology read_json(const TextFile& file, Warnings& /*warnings*/) {
  const JsonValue root = JsonValue::parse(file);
  root.expect_format(topology_format, topology_format_version);
  const auto fabric = root.find("fabric");
  if (root.find("nodes") || !fabric || !fabric->find("hosts")) return read_topology_json(file);
  root.allow_only({"$schema", "format", "version", "name", "description", "library", "fabric"});
  return {.name = root.text_or("name", ""),
          .description = root.text_or("description", ""),
          .fabric = read_fabric(*fabric)};
}

}  // namespace

const Format json_format{"json", is_json, read_json};

const Format nccl_xml_format{
    "nccl-xml", [](std::string_view text) { return contains(text, "<system"); }, read_nccl_xml};

const Format& format_of(const TextFile& file, std::string_view name) {
  static constexpr std::array formats{&json_format,       &nccl_xml_format,      &nccl_graph_format,
                                      &nvidia_smi_format, &npu_smi_format,       &rocm_smi_format,
                                      &slurm_format,      &ibnetdiscover_format, &astra_sim_format,
                                      &simai_format};
  if (folded(name) == "rcclxml") return nccl_xml_format;
  std::vector<std::string_view> names;
  for (const Format* format : formats) {
    if (name.empty() ? format->recognises(file.text) : folded(name) == folded(format->name)) {
      return *format;
    }
    names.push_back(format->name);
  }
  if (!name.empty()) throw unknown_name("topology format", name, names);
  throw InputError(
      "{}: not a topology. Give collsim's JSON (see `collsim topology export`), the XML that "
      "NCCL_TOPO_DUMP_FILE writes, the output of `nvidia-smi topo -m`, `npu-smi info -t topo`, "
      "`rocm-smi --showtopo` or ibnetdiscover, Slurm's topology.conf, or a network file of "
      "ASTRA-sim or SimAI",
      file.name);
}

}  // namespace collsim::importers
