// One ring in rank order, by copy engine. The p - 1 reducing steps move half a chunk at a time, so
// that threads add one half while the next is on its way. Then p - 1 steps pass the results round.
// A rank sends 2 (p - 1) c.

#include <utility>

#include "libraries/mscclpp/kernels.hpp"

namespace collsim::mscclpp {

void all_reduce1(Grid& grid) {
  constexpr double blocks = 24 * 2;  // of 1024 threads
  const int ranks = grid.shape().ranks();
  const PeerOf next = grid.in_world(1);
  const auto chunk_behind = [&](int places, int part, int parts) -> RangeOf {
    return [=, chunks = grid.chunks(), behind = grid.in_world(-places)](int rank) {
      return chunks(behind(rank)).part(part, parts);
    };
  };
  // After the last half to be added comes the first half of the rank's own, finished chunk.
  const int halves = 2 * (ranks - 1);
  const auto put_half = [&](int half) {
    return half < halves ? grid.put(next, {Effect::reduce, chunk_behind(2 + half / 2, half % 2, 2)})
                         : grid.put(next, {Effect::copy, chunk_behind(0, half % 2, 2)});
  };
  Round round = put_half(0);
  for (int half = 1; half <= halves + 1; ++half) {
    grid.wait(round);
    grid.flush(round);
    const Round received = std::exchange(round, put_half(half));
    if (half > halves) break;
    grid.barrier();
    grid.absorb(received, blocks);
  }
  for (int step = 1; step < ranks - 1; ++step) {
    grid.flush(round);
    grid.wait(round);
    grid.barrier();
    round = grid.put(next, {Effect::copy, chunk_behind(step, 0, 1)});
  }
}

}  // namespace collsim::mscclpp
