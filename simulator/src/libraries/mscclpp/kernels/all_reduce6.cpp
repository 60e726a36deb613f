// Two shots in LL packets, on one node: each chunk goes to its owner, which adds up and writes the
// result to every peer. With flags, a rank sends 4 (p - 1) c.

#include "libraries/mscclpp/kernels.hpp"

namespace collsim::mscclpp {

void all_reduce6(Grid& grid) {
  constexpr double blocks = 21;
  for (const Effect effect : {Effect::reduce, Effect::copy}) {
    const Round round = grid.write_packets({effect, grid.chunks()}, blocks);
    grid.wait(round);
    grid.absorb(round, blocks, Mechanism::ll);
  }
}

}  // namespace collsim::mscclpp
