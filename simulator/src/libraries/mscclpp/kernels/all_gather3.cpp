// The host does all the work. On one request from the kernel, the proxy queues a copy and a signal
// for every peer, without waiting for any. That is one round, of (p - 1) c.

#include "libraries/mscclpp/kernels.hpp"

namespace collsim::mscclpp {

void all_gather3(Grid& grid) {
  std::vector<Round> rounds;
  for (int distance = 1; distance < grid.shape().ranks(); ++distance) {
    rounds.push_back(grid.put(grid.in_world(distance), {Effect::copy, grid.chunks()}));
  }
  for (const Round& round : rounds) grid.wait(round);
}

}  // namespace collsim::mscclpp
