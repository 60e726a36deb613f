#pragma once

#include "algorithms/teams.hpp"

// A ring between s servers whose steps overlap with the mesh inside each. In an all-gather, a rank
// passes the piece that it has just received to the next server and, at the same time, to its own
// server's other ranks. That makes s - 1 steps and a last one in the mesh alone, each with 1 / n of
// the buffer on every link. Reduce-scatter has the lone mesh step first.

namespace collsim {

/// The rows of `rails` are the columns of `servers`.
void pipeline_reduce_scatter(const Teams& servers, const Teams& rails);
void pipeline_all_gather(const Teams& servers, const Teams& rails);

}  // namespace collsim
