#pragma once

#include "collsim/simulator/libraries/planner.hpp"

namespace collsim {

/// The numbered kernels of MSCCL++'s benchmark. The algorithm is "kernel4", or just "4".
std::unique_ptr<Planner> make_mscclpp_planner(const Communicator& communicator,
                                              const LibraryOptions& options, Warnings& warnings);

}  // namespace collsim
