#include "collsim/core/paths.hpp"

#include <algorithm>

namespace collsim {

std::filesystem::path destination_of(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  constexpr int most_links = 40;
  std::error_code error;
  fs::path place = fs::absolute(path, error);
  for (int links = 0; links < most_links && fs::is_symlink(place, error); ++links)
    place = place.parent_path() / fs::read_symlink(place, error);
  const fs::path resolved = fs::weakly_canonical(place, error);
  if (error) return place;
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other) {
  std::error_code absent;
  return std::filesystem::equivalent(one, other, absent) ||
         destination_of(one) == destination_of(other);
}

bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder) {
  const std::filesystem::path inner = destination_of(path);
  const std::filesystem::path outer = destination_of(folder);
  const auto [rest, unmatched] = std::ranges::mismatch(inner, outer);
  return unmatched == outer.end() && rest != inner.end();
}

}  // namespace collsim
