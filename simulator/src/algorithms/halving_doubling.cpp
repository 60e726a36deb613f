#include "algorithms/halving_doubling.hpp"

#include <algorithm>

#include "algorithms/folding.hpp"

namespace collsim {
namespace {

/// Partners exchange the blocks of `share` players each: the receiver's if they reduce, and else
/// the sender's.
void exchange(const Teams& teams, int share, Halves halves, Effect effect) {
  const Folding folding(teams.size());
  const bool nearest = halves == Halves::to_nearest;
  const int distance = nearest ? folding.players / share / 2 : share;
  const int stride = nearest ? 2 * distance : 1;
  for (int player = 0; player < folding.players; ++player) {
    const int partner = player ^ distance;
    const int owner = effect == Effect::reduce ? partner : player;
    const int first = nearest ? owner % stride : owner / share * share;
    const int paired = std::clamp(divide_up(folding.pairs - first, stride), 0, share);
    teams.send(folding.member(player), folding.member(partner),
               {{2 * first, paired, 2 * stride},
                {2 * first + 1, paired, 2 * stride},
                {folding.member(first + paired * stride), share - paired, stride}},
               effect);
  }
  teams.writer().end_round();
}

/// The same where no member owns a block at the end, so that the halves can be equal.
void exchange_slices(const Teams& teams, int distance, Effect effect) {
  const Folding folding(teams.size());
  for (int player = 0; player < folding.players; ++player) {
    const int partner = player ^ distance;
    const int owner = effect == Effect::reduce ? partner : player;
    int index = 0;
    for (int bit = 1; bit <= distance; bit *= 2) index = 2 * index + owner / bit % 2;
    teams.send_slice(folding.member(player), folding.member(partner), index, 2 * distance, effect);
  }
  teams.writer().end_round();
}

void fold(const Teams& teams) {
  for (int p = 0; p < Folding(teams.size()).pairs; ++p) {
    teams.send_all(2 * p + 1, 2 * p, Effect::reduce);
  }
  teams.writer().end_round();
}

void unfold(const Teams& teams) {
  for (int p = 0; p < Folding(teams.size()).pairs; ++p) {
    teams.send_all(2 * p, 2 * p + 1, Effect::copy);
  }
  teams.writer().end_round();
}

}  // namespace

void halving_reduce_scatter(const Teams& teams, Halves halves) {
  fold(teams);
  for (int share = Folding(teams.size()).players / 2; share > 0; share /= 2) {
    exchange(teams, share, halves, Effect::reduce);
  }
  for (int p = 0; p < Folding(teams.size()).pairs; ++p) {
    teams.send(2 * p, 2 * p + 1, {{2 * p + 1}}, Effect::copy);
  }
  teams.writer().end_round();
}

void doubling_all_gather(const Teams& teams, Halves halves) {
  for (int p = 0; p < Folding(teams.size()).pairs; ++p) {
    teams.send(2 * p + 1, 2 * p, {{2 * p + 1}}, Effect::copy);
  }
  teams.writer().end_round();
  for (int share = 1; share < Folding(teams.size()).players; share *= 2) {
    exchange(teams, share, halves, Effect::copy);
  }
  unfold(teams);
}

void halving_doubling_all_reduce(const Teams& teams) {
  const int players = Folding(teams.size()).players;
  fold(teams);
  for (int distance = 1; distance < players; distance *= 2) {
    exchange_slices(teams, distance, Effect::reduce);
  }
  for (int distance = players / 2; distance > 0; distance /= 2) {
    exchange_slices(teams, distance, Effect::copy);
  }
  unfold(teams);
}

}  // namespace collsim
