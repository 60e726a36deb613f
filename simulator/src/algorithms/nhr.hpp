#pragma once

#include "algorithms/teams.hpp"

// HCCL's nonuniform hierarchical ring: ceil(log2 n) steps for any n, and a ring's (n - 1) / n of
// the buffer from each member. In step k of a reduce-scatter, a member sends 2^k places back all
// blocks whose owners lie an odd multiple of 2^k back, so the nearest peer gets the most.
// All-gather is the same backwards, and scatter is the part of it that starts at the root.

namespace collsim {

void nhr_reduce_scatter(const Teams& teams);
void nhr_all_gather(const Teams& teams);
void nhr_scatter(const Teams& teams, int root);

}  // namespace collsim
