#pragma once

#include <bit>

namespace collsim {

/// Lets n members run an algorithm that needs a power of two. The first few pair up, and the even
/// one of each pair plays for both.
struct Folding {
  int players;
  int pairs;

  explicit Folding(int members)
      : players(static_cast<int>(std::bit_floor(static_cast<unsigned>(members)))),
        pairs(members - players) {}

  int member(int player) const { return player < pairs ? 2 * player : player + pairs; }
};

}  // namespace collsim
