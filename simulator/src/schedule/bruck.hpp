#pragma once

#include <array>

#include "collsim/simulator/schedule/schedule.hpp"

// All-gather in ceil(log2 n) rounds for any n: each rank passes all that it holds to the rank as
// many places back, so what it holds doubles. Reduce-scatter runs the rounds backwards. Each rank
// sends (n - 1) / n of the buffer. This is also the traffic of NCCL's PAT.

namespace collsim {

/// What one rank sends in one round, once the round before has arrived and left.
struct BruckStep {
  int peer;
  std::array<ByteRange, 2> runs;  ///< the second is what wraps round the buffer's end
  int slices;                     ///< of each run, on each channel
};

int bruck_rounds(int ranks);
BruckStep bruck_step(const Bruck& bruck, const Call& call, int ranks, int round, int rank);

TransferList expand_bruck(const Bruck& bruck, const Call& call, int ranks);

}  // namespace collsim
