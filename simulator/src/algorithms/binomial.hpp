#pragma once

#include "algorithms/teams.hpp"

// A tree of ceil(log2 n) steps, in each of which the members that the root has reached double in
// number. In broadcast and reduce every message is the whole buffer. In scatter and gather it is
// the blocks of one subtree, so the root moves (n - 1) / n of the buffer in all.

namespace collsim {

void binomial_broadcast(const Teams& teams, int root);
void binomial_reduce(const Teams& teams, int root);
void binomial_scatter(const Teams& teams, int root);
void binomial_gather(const Teams& teams, int root);

}  // namespace collsim
