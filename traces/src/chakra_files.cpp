#include "collsim/traces/chakra_files.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "collsim/core/text.hpp"

namespace collsim {

std::string chakra_prefix_of(std::string name) {
  constexpr std::string_view suffix = ".et";
  if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  return name;
}

std::string chakra_rank_file(const std::string& prefix, std::int64_t rank) {
  return fmt::format("{}.{}.et", prefix, rank);
}

std::string chakra_groups_file(const std::string& prefix) {
  return prefix + ".groups.json";
}

std::map<std::int64_t, std::string> chakra_files_at(const std::string& prefix) {
  namespace fs = std::filesystem;
  std::map<std::int64_t, std::string> files;
  std::error_code absent;
  for (const auto& entry :
       fs::directory_iterator(fs::absolute(prefix + ".").parent_path(), absent)) {
    const auto rank = to_integer(entry.path().stem().extension().string().erase(0, 1));
    if (!rank || *rank < 0) continue;
    const fs::path path = chakra_rank_file(prefix, *rank);
    if (path.filename() == entry.path().filename()) files[*rank] = path;
  }
  return files;
}

}  // namespace collsim
