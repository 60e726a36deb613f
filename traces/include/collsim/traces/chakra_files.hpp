#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace collsim {

/// The name without a last ".et".
std::string chakra_prefix_of(std::string name);
std::string chakra_rank_file(const std::string& prefix, std::int64_t rank);
std::string chakra_groups_file(const std::string& prefix);

/// The files PREFIX.RANK.et that are there, by rank. An export replaces or removes them all.
std::map<std::int64_t, std::string> chakra_files_at(const std::string& prefix);

}  // namespace collsim
