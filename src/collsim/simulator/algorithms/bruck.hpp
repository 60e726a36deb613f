#pragma once

#include "collsim/simulator/schedule/call.hpp"
#include "collsim/simulator/schedule/transfers.hpp"

// All-gather in ceil(log2 n) rounds for any n: each rank passes all that it holds to the rank as
// many places back, so what it holds doubles. Reduce-scatter runs the rounds backwards. Each rank
// sends (n - 1) / n of the buffer. This is also the traffic of NCCL's PAT.

namespace collsim {

/// Each round is shared among `channels`, which send their share as up to four slices of at least
/// `slice` bytes.
TransferList bruck(const Call& call, int ranks, const Mover& mover, int channels = 1,
                   Bytes slice = largest_size);

}  // namespace collsim
