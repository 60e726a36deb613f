#pragma once

#include "algorithms/teams.hpp"

// A ring that moves whole blocks, and ends each step before the next. Every operation takes n - 1
// steps, in each of which a hop carries one block, 1 / n of the buffer. In scatter and gather the
// root's hop is busy in every step, and the others for fewer the farther they are from it.

namespace collsim {

void ring_reduce_scatter(const Teams& teams);
void ring_all_gather(const Teams& teams);
void ring_scatter(const Teams& teams, int root);
void ring_gather(const Teams& teams, int root);

/// Each member passes on the block of the member `places_back` before it. The round stays open.
void pass_along_ring(const Teams& teams, int places_back, Effect effect);

}  // namespace collsim
