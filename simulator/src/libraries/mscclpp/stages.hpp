#pragma once

#include "libraries/mscclpp/grid.hpp"

// What several kernels are built from. On two nodes, a reduce-scatter or an all-gather has three
// stages. Each is one pass within the node, and two of them hide an exchange with the partner: a
// third of a chunk and two thirds. So a GPU sends two chunks to each peer in its node, and one
// over the network.

namespace collsim::mscclpp {

/// A reduce-scatter or all-gather within each node, in which a rank is in charge of `owned(rank)`.
/// It returns what is still under way.
using LocalPass = std::function<Round(const RangeOf& owned)>;

/// In round i, each rank puts its range to the rank i places on, and waits for the one i back.
LocalPass shift_copies(Grid& grid);

/// `blocks` add what the partner sends last, and `spare_blocks` what it sends during a pass.
void reduce_scatter_in_stages(Grid& grid, const LocalPass& pass, double blocks,
                              double spare_blocks);

void all_gather_in_stages(Grid& grid, const LocalPass& pass);

}  // namespace collsim::mscclpp
