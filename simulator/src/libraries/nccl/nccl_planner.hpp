#pragma once

#include "collsim/simulator/libraries/planner.hpp"

namespace collsim {

std::unique_ptr<Planner> make_nccl_planner(const Communicator& communicator,
                                           const LibraryOptions& options, Warnings& warnings);

/// RCCL is a fork of NCCL, and plans in the same way with AMD's figures for the links.
std::unique_ptr<Planner> make_rccl_planner(const Communicator& communicator,
                                           const LibraryOptions& options, Warnings& warnings);

/// The options with the flags turned into NCCL's variables. These also bear on the calls that the
/// flags cannot force.
LibraryOptions with_flags_as_variables(const LibraryOptions& options);

}  // namespace collsim
