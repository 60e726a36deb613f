// One shot in LL packets: a block for each peer in the node sends it the whole buffer, and every
// rank adds up all of it. With flags that is 2 (g - 1) S. On two nodes, a second step swaps the
// nodes' sums between partners, which puts 2 S on the network.

#include "libraries/mscclpp/kernels.hpp"

namespace collsim::mscclpp {

void all_reduce2(Grid& grid) {
  constexpr double one_block = 2;  // of 1024 threads
  const double blocks = grid.shape().local_peers() * one_block;
  const Round terms = grid.write_packets({Effect::reduce, grid.whole()}, blocks);
  grid.wait(terms);
  grid.absorb(terms, blocks, Mechanism::ll);
  if (grid.shape().nodes == 1) return;

  grid.barrier();
  const Round sums = grid.put_packets(grid.partner(), {Effect::reduce, grid.whole()});
  grid.wait(sums);
  grid.absorb(sums, one_block, Mechanism::ll);
}

}  // namespace collsim::mscclpp
