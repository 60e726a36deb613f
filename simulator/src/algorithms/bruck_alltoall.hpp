#pragma once

#include "collsim/simulator/schedule/rounds.hpp"

// All-to-all in ceil(log2 n) steps. In step k, a rank sends 2^k places on every piece whose
// distance to its receiver has bit k set. Each step carries about half of the buffer, so it suits
// small pieces.

namespace collsim {

/// It does not work in place.
void bruck_alltoall(RoundWriter& writer, int ranks, Bytes piece);

}  // namespace collsim
