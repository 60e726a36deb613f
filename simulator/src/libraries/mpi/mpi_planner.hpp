#pragma once

#include "collsim/simulator/libraries/planner.hpp"

namespace collsim {

/// MPI on buffers in host memory, over shared memory and TCP, with Open MPI's choices.
std::unique_ptr<Planner> make_mpi_planner(const Communicator& communicator,
                                          const LibraryOptions& options, Warnings& warnings);

}  // namespace collsim
