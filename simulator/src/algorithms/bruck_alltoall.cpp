#include "algorithms/bruck_alltoall.hpp"

#include <algorithm>
#include <bit>

namespace collsim {

void bruck_alltoall(RoundWriter& writer, int ranks, Bytes piece) {
  // Where a rank keeps the piece that goes `distance` in all, and has gone `gone` of it.
  const auto place = [&](int rank, int distance, int gone) -> Address {
    if (gone == distance) return {Buffer::output, (rank - distance + ranks) % ranks * piece};
    if (gone == 0) return {Buffer::input, (rank + distance) % ranks * piece};
    const Bytes stop = std::popcount(static_cast<unsigned>(gone));
    return {Buffer::scratch, (stop * ranks + distance) * piece};
  };
  for (int rank = 0; rank < ranks; ++rank) {
    writer.send({rank, rank, piece, Effect::copy, [&](const VisitPart& visit) {
                   visit({{Buffer::input, rank * piece}, place(rank, 0, 0), piece});
                 }});
  }
  writer.end_round();
  for (int bit = 1; bit < ranks; bit *= 2) {
    const int count = ranks / (2 * bit) * bit + std::max(0, ranks % (2 * bit) - bit);
    for (int rank = 0; rank < ranks; ++rank) {
      const int peer = (rank + bit) % ranks;
      writer.send({rank, peer, count * piece, Effect::copy, [&](const VisitPart& visit) {
                     for (int distance = bit; distance < ranks; distance = (distance + 1) | bit) {
                       const int gone = distance % bit;
                       visit(
                           {place(rank, distance, gone), place(peer, distance, gone + bit), piece});
                     }
                   }});
    }
    writer.end_round();
  }
}

}  // namespace collsim
