// After copying its own chunk, a rank posts a chunk to every peer at once: one round, of (p - 1) c.
// The blocks race to post. They are taken in rotated order here, so no GPU has two local senders.

#include "libraries/mscclpp/kernels.hpp"

namespace collsim::mscclpp {

void alltoall0(Grid& grid) {
  const auto [nodes, gpus] = grid.shape();
  grid.copy_own_chunk();
  std::vector<Round> rounds;
  for (int distance = 1; distance < nodes * gpus; ++distance) {
    const PeerOf other_gpu = grid.in_node(distance % gpus);
    const PeerOf other_node = grid.in_world(distance / gpus * gpus);
    rounds.push_back(grid.put([&](int rank) { return other_node(other_gpu(rank)); },
                              {Effect::copy, grid.chunks()}));
  }
  for (const Round& round : rounds) grid.wait(round);
}

}  // namespace collsim::mscclpp
