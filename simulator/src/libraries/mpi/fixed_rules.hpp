#pragma once

#include "collsim/simulator/schedule/call.hpp"
#include "libraries/mpi/algorithm.hpp"

namespace collsim::mpi {

/// What the fixed rules of Open MPI 4.1 and 5.0 pick, for a commutative reduction.
Algorithm open_mpi_pick(const Call& call, int ranks);

}  // namespace collsim::mpi
