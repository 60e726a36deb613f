#pragma once

#include "collsim/core/files.hpp"
#include "collsim/simulator/schedule/call.hpp"

namespace collsim {

/// Reads an uneven all-to-all from a square table: row i holds what rank i sends to each rank.
/// The call's size is the most that one rank sends.
Call read_pair_sizes(const TextFile& file);

}  // namespace collsim
