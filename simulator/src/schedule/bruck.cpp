#include "schedule/bruck.hpp"

#include <algorithm>
#include <bit>

namespace collsim {

int bruck_rounds(int ranks) {
  return std::bit_width(ranks - 1U);
}

BruckStep bruck_step(const Bruck& bruck, const Call& call, int ranks, int round, int rank) {
  const bool gathers = call.collective == Collective::all_gather;
  const Bytes piece = call.piece(ranks);
  const int held = 1 << (gathers ? round : bruck_rounds(ranks) - 1 - round);
  const int pieces = std::min(held, ranks - held);
  const int peer = (gathers ? rank - held + ranks : rank + held) % ranks;
  const int first = gathers ? rank : peer;
  const int before_end = std::min(pieces, ranks - first);
  return {peer,
          {{{first * piece, before_end * piece}, {0, (pieces - before_end) * piece}}},
          static_cast<int>(std::clamp<Bytes>(pieces * piece / bruck.channels / bruck.slice, 1, 4))};
}

TransferList expand_bruck(const Bruck& bruck, const Call& call, int ranks) {
  const int rounds = bruck_rounds(ranks);
  TransferList::check_count(1.0 * ranks * rounds * bruck.channels);
  TransferList list;
  std::vector<std::vector<Wait>> ready(ranks);
  for (int round = 0; round < rounds; ++round) {
    std::vector<std::vector<Wait>> next(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      const BruckStep step = bruck_step(bruck, call, ranks, round, rank);
      const TransferId gate = list.add(
          {.from = rank, .to = rank, .effect = Effect::none, .primitive = {Mechanism::none}},
          ready[rank]);
      for (int channel = 0; channel < bruck.channels; ++channel) {
        TransferId previous = gate;
        for (const ByteRange& run : step.runs) {
          for (int k = 0; k < step.slices && run.size > 0; ++k) {
            const ByteRange range = run.part(channel, bruck.channels).part(k, step.slices);
            previous = list.add({.from = rank,
                                 .to = step.peer,
                                 .source = {.offset = range.offset},
                                 .target = {.offset = range.offset},
                                 .bytes = range.size,
                                 .effect = reduces(call.collective) ? Effect::reduce : Effect::copy,
                                 .primitive = bruck.primitive,
                                 .channel = channel,
                                 .connection = rank * bruck.channels + channel},
                                {sent(previous)});
            next[step.peer].push_back(arrived(previous));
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
