// A shift by copy engine, on one node. In each of p - 1 rounds a rank puts its chunk to another
// peer, so no GPU ever has two senders. It sends (p - 1) c.

#include "libraries/mscclpp/kernels.hpp"

namespace collsim::mscclpp {

void all_gather1(Grid& grid) {
  for (int distance = 1; distance <= grid.shape().local_peers(); ++distance) {
    const Round round = grid.put(grid.in_node(distance), {Effect::copy, grid.chunks()});
    grid.flush(round);
    grid.wait(round);
  }
}

}  // namespace collsim::mscclpp
