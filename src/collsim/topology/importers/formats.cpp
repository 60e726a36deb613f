#include "collsim/topology/importers/formats.hpp"

#include <array>

#include "collsim/core/text.hpp"
#include "collsim/topology/nccl_xml.hpp"
#include "collsim/topology/topology_json.hpp"

namespace collsim::importers {

const Format json_format{
    "json",
    [](std::string_view text) {
      text = trim(text);
      return text.starts_with('{') || text.starts_with("//") || text.starts_with("/*");
    },
    [](const TextFile& file, Warnings& /*warnings*/) { return read_topology_json(file); }};

const Format nccl_xml_format{
    "nccl-xml", [](std::string_view text) { return contains(text, "<system"); }, read_nccl_xml};

const Format& format_of(const TextFile& file, std::string_view name) {
  static constexpr std::array formats{&json_format,          &nccl_xml_format,  &nccl_graph_format,
                                      &nvidia_smi_format,    &npu_smi_format,   &slurm_format,
                                      &ibnetdiscover_format, &astra_sim_format, &simai_format};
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
      "NCCL_TOPO_DUMP_FILE writes, the output of `nvidia-smi topo -m`, `npu-smi info -t topo` or "
      "ibnetdiscover, Slurm's topology.conf, or a network file of ASTRA-sim or SimAI",
      file.name);
}

}  // namespace collsim::importers
