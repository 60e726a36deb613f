#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace collsim {

/// Where writing to `path` lands: absolute, and behind every link, even one to a file yet to come.
std::filesystem::path destination_of(const std::filesystem::path& path);

/// Whether two paths lead to one file, or will once it is written.
bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other);

bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder);

/// The files in a folder and in those below it, but for hidden ones. rank2 comes before rank10.
std::vector<std::string> files_below(const std::string& folder, std::size_t most_files);

}  // namespace collsim
