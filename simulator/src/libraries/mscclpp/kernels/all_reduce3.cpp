// Reduce-scatter and all-gather as shifts by copy engine. Threads add each arrival during the next
// copy. One node takes 2 (g - 1) rounds and 2 (g - 1) c. Two nodes take three times the rounds and
// twice the chunks, and send 2 c to the partner.

#include <utility>

#include "libraries/mscclpp/kernels.hpp"
#include "libraries/mscclpp/stages.hpp"

namespace collsim::mscclpp {

void all_reduce3(Grid& grid) {
  constexpr double blocks = 24 * 2;  // of 1024 threads
  const LocalPass shift_terms = [&](const RangeOf& owned) {
    const int peers = grid.shape().local_peers();
    const auto put = [&](int distance) {
      return distance <= peers ? grid.put(grid.in_node(distance), {Effect::reduce, owned})
                               : Round();
    };
    Round round = put(1);
    for (int distance = 1; distance <= peers; ++distance) {
      grid.wait(round);
      const Round received = std::exchange(round, put(distance + 1));
      grid.barrier();
      grid.absorb(received, blocks);
    }
    return Round();
  };
  reduce_scatter_in_stages(grid, shift_terms, blocks, blocks);
  all_gather_in_stages(grid, shift_copies(grid));
}

}  // namespace collsim::mscclpp
