#pragma once

#include "collsim/simulator/schedule/schedule.hpp"

// Every rank passes a chunk to the next at each step. Reduce-scatter and all-gather take n - 1
// steps and put (n - 1) / n of the buffer on each hop; all-reduce is one after the other. A long
// buffer goes round in several loops. Each loop ends with the rank taking its last chunk out of
// the connection's buffer, during which it sends nothing. Uneven pieces differ by a byte.

namespace collsim {

/// The steps in one loop.
int ring_steps(Collective collective, int ranks);

/// The cut of what one channel carries for one rank's piece. Each chunk is a loop.
Cut ring_cut(const Rings& rings, const Call& call, int ranks);

TransferList expand_rings(const Rings& rings, const Call& call, int ranks);

}  // namespace collsim
