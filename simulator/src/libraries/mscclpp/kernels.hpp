#pragma once

#include "libraries/mscclpp/grid.hpp"

// The kernels of mscclpp-test at commit 20eca28, under its numbers. In their files, S is the whole
// buffer, p the number of ranks, g the GPUs in a node, and c = S / p a chunk. Bytes are for each
// GPU. Uneven chunks differ by a byte.

namespace collsim::mscclpp {

void all_gather1(Grid& grid);
void all_gather2(Grid& grid);
void all_gather3(Grid& grid);

void all_reduce1(Grid& grid);
void all_reduce2(Grid& grid);
void all_reduce3(Grid& grid);
void all_reduce4(Grid& grid);
void all_reduce5(Grid& grid);
void all_reduce6(Grid& grid);

void alltoall0(Grid& grid);
void alltoall1(Grid& grid);

}  // namespace collsim::mscclpp
