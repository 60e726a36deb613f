#include "collsim/topology/load.hpp"

#include <algorithm>
#include <filesystem>

#include "collsim/core/assignment.hpp"
#include "collsim/core/embedded.hpp"
#include "collsim/core/text.hpp"
#include "collsim/topology/topology_json.hpp"
#include "importers/formats.hpp"
#include "importers/wiring.hpp"
#include "local.hpp"

namespace collsim {
namespace {

const EmbeddedFile* find_preset(std::string_view name) {
  const auto presets = embedded_presets();
  const auto found = std::ranges::find(presets, lower(name), &EmbeddedFile::name);
  return found == presets.end() ? nullptr : &*found;
}

Topology read_as(const importers::Format& format, const TextFile& file, Warnings& warnings) {
  Topology topology = format.read(file, warnings);
  if (topology.name.empty()) topology.name = std::filesystem::path(file.name).stem().string();
  return topology;
}

struct Source {
  Topology topology;
  bool is_native = false;  ///< in collsim's own format, where what is absent is meant to be
};

Source load_source(const std::string& name_or_path, std::string_view format_name,
                   Warnings& warnings) {
  std::error_code ignored;
  const bool is_file = name_or_path == "-" ||
                       name_or_path.find_first_of("/.") != std::string::npos ||
                       std::filesystem::exists(name_or_path, ignored);
  if (format_name.empty() && (find_preset(name_or_path) != nullptr || !is_file)) {
    return {load_preset(name_or_path), true};
  }
  const TextFile file = read_text_file(name_or_path);
  const importers::Format& format = importers::format_of(file, format_name);
  return {read_as(format, file, warnings), &format == &importers::json_format};
}

/// The last value given for a key.
std::optional<std::string_view> setting_of(const TopologySources& sources, std::string_view key) {
  std::optional<std::string_view> found;
  for (const std::string& setting : sources.settings) {
    const auto [name, value] = halves_of(setting, fmt::format("{} nic.count=4", flag::set));
    if (lower(name) == key) found = value;
  }
  return found;
}

}  // namespace

std::vector<std::string_view> preset_names() {
  std::vector<std::string_view> names;
  for (const EmbeddedFile& preset : embedded_presets()) names.push_back(preset.name);
  return names;
}

Topology load_preset(std::string_view name) {
  const EmbeddedFile* preset = find_preset(name);
  if (preset == nullptr) throw unknown_name("preset", name, preset_names());
  return read_topology_json({std::string(preset->name), std::string(preset->text)});
}

Topology read_topology(const TextFile& file, Warnings& warnings) {
  return read_as(importers::format_of(file, ""), file, warnings);
}

Topology load_topology(const std::string& name_or_path, Warnings& warnings) {
  return load_source(name_or_path, "", warnings).topology;
}

Topology assemble_topology(const TopologySources& sources, Warnings& warnings) {
  if (sources.local && !sources.node.empty()) {
    throw InputError("{} and {} both describe the node. Give one", flag::local,
                     quote(sources.node));
  }
  auto [topology, is_native] = sources.local ? Source{local_topology(warnings)}
                                             : load_source(sources.node, sources.format, warnings);
  const auto nic_count = setting_of(sources, "nic.count");
  const bool needs_nics =
      !sources.fabric.empty() || nic_count ||
      (!is_native && (sources.has_several_nodes || setting_of(sources, "nic.bandwidth")));
  if (needs_nics) {
    importers::add_usual_nics(topology, {sources.local ? "this machine" : sources.node, warnings});
  }
  if (!sources.fabric.empty()) {
    check_has_nodes(topology);
    Source other = load_source(sources.fabric, "", warnings);
    if (!other.is_native && other.topology.fabric == Fabric{}) {
      throw InputError("{} describes a node and no fabric. Give it as {}", sources.fabric,
                       flag::topology);
    }
    importers::join_fabric(topology, std::move(other.topology.fabric),
                           nic_count ? parse_count(*nic_count, "nic.count", 1, 256) : 0,
                           {sources.fabric, warnings});
    topology.description = fmt::format(
        "{}, on the fabric of {}", topology.description.empty() ? "Nodes" : topology.description,
        other.topology.name);
  }
  for (const std::string& setting : sources.settings) {
    importers::withdraw_assumptions(
        warnings, halves_of(setting, fmt::format("{} nic.count=4", flag::set)).first);
  }
  return topology;
}

void check_has_nodes(const Topology& topology) {
  if (!topology.node_types.empty()) return;
  throw InputError(
      "{} holds a fabric of {}, and nothing of what is in them. Give that file as {}, and a node "
      "as {}: a preset such as dgx-h100, or NCCL's XML",
      quote(topology.name), counted(std::ssize(topology.fabric.graph.hosts), "host"), flag::fabric,
      flag::topology);
}

}  // namespace collsim
