#include "collsim/simulator/algorithms/bruck.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace collsim {

TransferList bruck(const Call& call, int ranks, const Mover& mover, int channels, Bytes slice) {
  const bool gathers = call.collective == Collective::all_gather;
  const int rounds = std::bit_width(ranks - 1U);
  const Bytes piece = call.piece(ranks);
  TransferList::check_count(1.0 * ranks * rounds * channels);
  TransferList list;
  std::vector<std::vector<Wait>> ready(ranks);
  for (int round = 0; round < rounds; ++round) {
    const int held = 1 << (gathers ? round : rounds - 1 - round);
    const int pieces = std::min(held, ranks - held);
    const Bytes slices = std::clamp<Bytes>(pieces * piece / channels / slice, 1, 4);
    std::vector<std::vector<Wait>> next(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      const int peer = (gathers ? rank - held + ranks : rank + held) % ranks;
      const int first = gathers ? rank : peer;
      const int before_end = std::min(pieces, ranks - first);
      const std::array<ByteRange, 2> runs{
          {{first * piece, before_end * piece}, {0, (pieces - before_end) * piece}}};
      const TransferId gate =
          list.add({.from = rank, .to = rank, .effect = Effect::none, .mover = {Mechanism::none}},
                   ready[rank]);
      for (int channel = 0; channel < channels; ++channel) {
        TransferId previous = gate;
        for (const ByteRange& run : runs) {
          for (int k = 0; k < slices && run.size > 0; ++k) {
            const ByteRange range = run.part(channel, channels).part(k, slices);
            previous = list.add({.from = rank,
                                 .to = peer,
                                 .source = {.offset = range.offset},
                                 .target = {.offset = range.offset},
                                 .bytes = range.size,
                                 .effect = gathers ? Effect::copy : Effect::reduce,
                                 .mover = mover,
                                 .channel = channel,
                                 .connection = rank * channels + channel},
                                {sent(previous)});
            next[peer].push_back(arrived(previous));
          }
        }
        next[rank].push_back(sent(previous));
      }
    }
    ready = std::move(next);
  }
  return list;
}

}  // namespace collsim
