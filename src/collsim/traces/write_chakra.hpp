#pragma once

#include <string>

#include "collsim/core/error.hpp"
#include "collsim/traces/trace.hpp"

namespace collsim {

/// Writes PREFIX.RANK.et for each rank that has a program, as ASTRA-sim takes them.
/// What Chakra cannot hold goes into `warnings`.
void write_chakra(const Trace& trace, const std::string& prefix, Warnings& warnings);

}  // namespace collsim
