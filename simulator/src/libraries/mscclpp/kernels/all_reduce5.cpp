// Reduce-scatter and all-gather by reads, on one node. All threads turn to one peer after another,
// each rank starting with its next. That is 2 (p - 1) reads of c.

#include "libraries/mscclpp/kernels.hpp"

namespace collsim::mscclpp {

void all_reduce5(Grid& grid) {
  constexpr double blocks = 24 * 2;  // of 1024 threads
  grid.wait(grid.read({Effect::reduce, grid.chunks()}, blocks, Grid::Visit::in_turn));
  grid.barrier();
  grid.wait(grid.read({Effect::copy, grid.chunks()}, blocks, Grid::Visit::in_turn));
}

}  // namespace collsim::mscclpp
