#include "collsim/core/paths.hpp"

#include <algorithm>
#include <cstring>

#include "collsim/core/error.hpp"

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

std::vector<std::string> files_below(const std::string& folder, std::size_t most_files) {
  namespace fs = std::filesystem;
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code ignored; entry->is_regular_file(ignored)) {
      paths.push_back(entry->path());
    }
    if (paths.size() > most_files) {
      throw InputError("{}: holds more than the limit of {} files. Give the job's own folder",
                       folder, most_files);
    }
  }
  if (error) throw InputError("{}: cannot be listed ({}). Check the path", folder, error.message());
  std::ranges::sort(paths, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return paths;
}

}  // namespace collsim
