#pragma once

#include <mpi.h>

#include "collsim/replay/protocol/script.hpp"

namespace collsim::replay {

/// Raises an MPI error as an exception.
void check_mpi(int code, const char* function);

/// Starts a step's sends and receives, makes its collectives in order, and waits for all.
/// Collectives are the blocking ones: Open MPI's others have different algorithms.
void perform_with_mpi(std::span<const Batch> step, std::byte* buffer,
                      std::span<const MPI_Comm> by_index);

}  // namespace collsim::replay
