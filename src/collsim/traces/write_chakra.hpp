#pragma once

#include <map>
#include <string>

#include "collsim/core/error.hpp"
#include "collsim/traces/trace.hpp"

namespace collsim {

/// The name without a last ".et".
std::string chakra_prefix_of(std::string name);
std::string chakra_rank_file(const std::string& prefix, std::int64_t rank);
std::string chakra_groups_file(const std::string& prefix);

/// The files PREFIX.RANK.et that are there, by rank. An export replaces or removes them all.
std::map<std::int64_t, std::string> chakra_files_at(const std::string& prefix);

/// Writes PREFIX.RANK.et for each rank that has a program, as ASTRA-sim takes them.
/// What Chakra cannot hold goes into `warnings`.
void write_chakra(const Trace& trace, const std::string& prefix, Warnings& warnings);

}  // namespace collsim
