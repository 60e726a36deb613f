#include "collsim/topology/load.hpp"

#include <algorithm>
#include <filesystem>

#include "collsim/core/embedded.hpp"
#include "collsim/core/text.hpp"
#include "collsim/topology/nccl_xml.hpp"
#include "collsim/topology/topology_json.hpp"

namespace collsim {
namespace {

const EmbeddedFile* find_preset(std::string_view name) {
  const auto presets = embedded_presets();
  const auto found = std::ranges::find(presets, lower(name), &EmbeddedFile::name);
  return found == presets.end() ? nullptr : &*found;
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
  const std::string_view text = trim(file.text);
  if (text.starts_with('{') || text.starts_with('/')) return read_topology_json(file);
  if (contains(text, "<system")) return read_nccl_xml(file, warnings);
  throw InputError(
      "{}: not a topology. Give collsim's JSON (see `collsim topology export`), or the XML that "
      "NCCL_TOPO_DUMP_FILE writes",
      file.name);
}

Topology load_topology(const std::string& name_or_path, Warnings& warnings) {
  std::error_code ignored;
  const bool is_file = name_or_path == "-" ||
                       name_or_path.find_first_of("/.") != std::string::npos ||
                       std::filesystem::exists(name_or_path, ignored);
  if (find_preset(name_or_path) != nullptr || !is_file) return load_preset(name_or_path);
  return read_topology(read_text_file(name_or_path), warnings);
}

}  // namespace collsim
