#pragma once

#include "collsim/simulator/libraries/planner.hpp"

namespace collsim {

/// Huawei's HCCL, with its rules for Atlas A2 servers.
std::unique_ptr<Planner> make_hccl_planner(const Communicator& communicator,
                                           const LibraryOptions& options, Warnings& warnings);

}  // namespace collsim
