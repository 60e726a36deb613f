#include "algorithms/tree.hpp"

#include <bit>
#include <ranges>

namespace collsim {

std::vector<TreeEdge> binary_tree(int nodes, bool second) {
  std::vector<TreeEdge> edges;
  std::vector<TreeEdge> pending;
  if (nodes > 1) pending.push_back({0, static_cast<int>(std::bit_floor(nodes - 1U)), 1});
  // Depth first, so that edges near in the list join nodes near in memory.
  while (!pending.empty()) {
    const int node = edges.emplace_back(pending.back()).child;
    pending.pop_back();
    const int lower_reach = (node & -node) / 2;
    int reach = lower_reach;
    while (reach > 0 && node + reach >= nodes) reach /= 2;
    if (reach > 0) pending.push_back({node, node + reach, 1});
    if (lower_reach > 0) pending.push_back({node, node - lower_reach, 0});
  }
  if (second) {
    const auto relabel = [&](int node) {
      return nodes % 2 == 0 ? nodes - 1 - node : (node + 1) % nodes;
    };
    for (TreeEdge& edge : edges) edge = {relabel(edge.parent), relabel(edge.child), edge.side};
  }
  return edges;
}

Hops up_and_down(const std::vector<std::pair<int, int>>& downward) {
  std::vector<Hop> hops;
  hops.reserve(2 * downward.size());
  for (const auto& [parent, child] : std::views::reverse(downward)) {
    hops.push_back({child, parent, Effect::reduce});
  }
  for (const auto& [parent, child] : downward) hops.push_back({parent, child, Effect::copy});
  return std::make_shared<const std::vector<Hop>>(std::move(hops));
}

Hops tree_all_reduce(const std::vector<std::vector<int>>& nodes, TreePattern pattern, bool second) {
  std::vector<std::pair<int, int>> downward;
  const auto add_chain = [&](const std::vector<int>& chain) {
    for (std::size_t i = 1; i < chain.size(); ++i) downward.emplace_back(chain[i - 1], chain[i]);
  };
  const std::vector<TreeEdge> edges = binary_tree(static_cast<int>(nodes.size()), second);
  add_chain(nodes[edges.empty() ? 0 : edges.front().parent]);
  for (const TreeEdge& edge : edges) {
    const std::vector<int>& above = nodes[edge.parent];
    const bool on_second =
        pattern == TreePattern::split || (pattern == TreePattern::balanced && edge.side == 0);
    downward.emplace_back(above[on_second && above.size() > 1 ? 1 : 0], nodes[edge.child].front());
    add_chain(nodes[edge.child]);
  }
  return up_and_down(downward);
}

}  // namespace collsim
