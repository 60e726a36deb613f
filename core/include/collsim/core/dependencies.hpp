#pragma once

#include <span>
#include <utility>
#include <vector>

namespace collsim {

struct DependencyOrder {
  /// Each node comes after all that it waits for. It means nothing if there is a cycle.
  std::vector<int> order;
  /// Each of these waits for the next, and the last for the first.
  std::vector<int> cycle;
};

/// Each pair is a node and one that it waits for, in the order of the former.
DependencyOrder order_dependencies(int nodes, std::span<const std::pair<int, int>> waits);

}  // namespace collsim
