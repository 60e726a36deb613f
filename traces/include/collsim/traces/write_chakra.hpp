#pragma once

#include <string>

#include "collsim/core/error.hpp"
#include "collsim/traces/trace.hpp"

namespace collsim {

/// Writes a valid trace as PREFIX.RANK.et for every rank, and PREFIX.groups.json, which ASTRA-sim
/// runs. What had to be changed for it goes into `warnings`.
void write_chakra(const Trace& trace, const std::string& prefix, Warnings& warnings);

}  // namespace collsim
