// Threads read their rank's chunk from all peers at once and add it up, and then read the peers'
// results. One node takes two passes and 2 (g - 1) c. Two nodes take six passes and twice the
// chunks, and send 2 c to the partner.

#include "libraries/mscclpp/kernels.hpp"
#include "libraries/mscclpp/stages.hpp"

namespace collsim::mscclpp {

void all_reduce4(Grid& grid) {
  constexpr int blocks = 45;
  constexpr int most_reducing = 36;  // on two nodes: the others add what the partner sends
  const int peers = grid.shape().local_peers();
  const bool alone = grid.shape().nodes == 1;
  const auto evenly = [&](int count) { return count < peers ? count : count / peers * peers; };
  const int reducing = alone ? blocks : evenly(most_reducing);
  const int gathering = alone ? blocks : evenly(blocks);
  const LocalPass read_terms = [&](const RangeOf& owned) {
    return grid.read({Effect::reduce, owned}, reducing);
  };
  const LocalPass read_results = [&](const RangeOf& owned) {
    grid.barrier();
    return grid.read({Effect::copy, owned}, gathering);
  };
  reduce_scatter_in_stages(grid, read_terms, blocks, blocks - reducing);
  all_gather_in_stages(grid, read_results);
}

}  // namespace collsim::mscclpp
