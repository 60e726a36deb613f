#include "algorithms/collnet.hpp"

#include "algorithms/tree.hpp"

namespace collsim {

Hops collnet_all_reduce(const std::vector<std::vector<int>>& nodes, int fabric, bool direct) {
  std::vector<std::pair<int, int>> downward;
  for (const std::vector<int>& ranks : nodes) {
    downward.emplace_back(fabric, ranks.front());
    for (std::size_t i = 1; i < ranks.size(); ++i) {
      downward.emplace_back(ranks[direct ? 0 : i - 1], ranks[i]);
    }
  }
  return up_and_down(downward);
}

}  // namespace collsim
