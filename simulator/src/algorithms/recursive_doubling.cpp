#include "algorithms/recursive_doubling.hpp"

#include "algorithms/folding.hpp"

namespace collsim {

void recursive_doubling_all_reduce(RoundWriter& writer, int ranks, Bytes size) {
  const auto whole = [size](Buffer source, Buffer target) {
    return [=](const VisitPart& visit) { visit({{source}, {target}, size}); };
  };
  const auto in_place = whole(Buffer::output, Buffer::output);
  const Folding folding(ranks);
  for (int p = 0; p < folding.pairs; ++p) {
    writer.send({2 * p + 1, 2 * p, size, Effect::reduce, in_place});
  }
  writer.end_round();
  for (int distance = 1; distance < folding.players; distance *= 2) {
    // A sum is sent from one buffer while the partner's is added in another.
    for (int player = 0; player < folding.players; ++player) {
      const int rank = folding.member(player);
      writer.send({rank, rank, 0, Effect::copy, whole(Buffer::output, Buffer::scratch)});
    }
    writer.end_round();
    for (int player = 0; player < folding.players; ++player) {
      writer.send({folding.member(player), folding.member(player ^ distance), size, Effect::reduce,
                   whole(Buffer::scratch, Buffer::output)});
    }
    writer.end_round();
  }
  for (int p = 0; p < folding.pairs; ++p) {
    writer.send({2 * p, 2 * p + 1, size, Effect::copy, in_place});
  }
  writer.end_round();
}

}  // namespace collsim
