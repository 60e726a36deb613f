// A shift by copy engine, on one node. After copying its own chunk, a rank puts a chunk to another
// peer in each of p - 1 rounds, which end in a barrier. It sends (p - 1) c.

#include "libraries/mscclpp/kernels.hpp"

namespace collsim::mscclpp {

void alltoall1(Grid& grid) {
  grid.copy_own_chunk();
  for (int distance = 1; distance <= grid.shape().local_peers(); ++distance) {
    const Round round = grid.put(grid.in_node(distance), {Effect::copy, grid.chunks()});
    grid.flush(round);
    grid.wait(round);
    grid.barrier();
  }
}

}  // namespace collsim::mscclpp
