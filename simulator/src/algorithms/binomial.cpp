#include "algorithms/binomial.hpp"

#include <algorithm>
#include <bit>

namespace collsim {
namespace {

enum class Way : std::uint8_t { from_root, to_root };

/// Calls `send` with each parent and its child's subtree, whose first member is the child.
template <typename Send>
void walk_tree(const Teams& teams, int root, Way way, Send send) {
  const int n = teams.size();
  const int steps = static_cast<int>(std::bit_width(n - 1U));
  for (int step = 0; step < steps; ++step) {
    const int distance = 1 << (way == Way::to_root ? step : steps - 1 - step);
    for (int child = distance; child < n; child += 2 * distance) {
      send(root + child - distance, Blocks{root + child, std::min(distance, n - child)});
    }
    teams.writer().end_round();
  }
}

}  // namespace

void binomial_broadcast(const Teams& teams, int root) {
  walk_tree(teams, root, Way::from_root,
            [&](int parent, Blocks below) { teams.send_all(parent, below.first, Effect::copy); });
}

void binomial_reduce(const Teams& teams, int root) {
  walk_tree(teams, root, Way::to_root,
            [&](int parent, Blocks below) { teams.send_all(below.first, parent, Effect::reduce); });
}

void binomial_scatter(const Teams& teams, int root) {
  walk_tree(teams, root, Way::from_root, [&](int parent, Blocks below) {
    teams.send(parent, below.first, {below}, Effect::copy);
  });
}

void binomial_gather(const Teams& teams, int root) {
  walk_tree(teams, root, Way::to_root, [&](int parent, Blocks below) {
    teams.send(below.first, parent, {below}, Effect::copy);
  });
}

}  // namespace collsim
