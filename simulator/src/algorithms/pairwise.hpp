#pragma once

#include "algorithms/teams.hpp"

// All-to-all between s servers in s - 1 steps: in step k, each rank sends to its counterpart k
// servers on. Before that, one mesh step inside each server gives a rank all that its server has
// for its rail. With p ranks in a server, a mesh link carries 1 / p of the buffer, and each later
// step 1 / s. With one rank in each, this is MPI's pairwise exchange.

namespace collsim {

/// Each row of `servers` is one server's ranks. It does not work in place.
void pairwise_alltoall(RoundWriter& writer, const Grid& servers, const Call& call);

}  // namespace collsim
