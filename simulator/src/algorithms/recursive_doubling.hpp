#pragma once

#include "collsim/simulator/schedule/rounds.hpp"

// All-reduce in log2 n steps: partners at twice the distance each time swap their whole sums. Each
// rank sends log2 n buffers, so it suits small ones. Where n is no power of two, neighbours fold
// into one before and unfold after, in two more steps.

namespace collsim {

void recursive_doubling_all_reduce(RoundWriter& writer, int ranks, Bytes size);

}  // namespace collsim
