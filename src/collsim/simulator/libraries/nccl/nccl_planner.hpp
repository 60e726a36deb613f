#pragma once

#include "collsim/simulator/libraries/planner.hpp"

namespace collsim {

std::unique_ptr<Planner> make_nccl_planner(const Communicator& communicator,
                                           const LibraryOptions& options, Warnings& warnings);

/// RCCL is a fork of NCCL, and plans in the same way with AMD's figures for the links.
std::unique_ptr<Planner> make_rccl_planner(const Communicator& communicator,
                                           const LibraryOptions& options, Warnings& warnings);

}  // namespace collsim
