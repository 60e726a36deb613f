#include "collsim/core/dependencies.hpp"

#include <algorithm>

#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/depth_first_search.hpp>

namespace collsim {
namespace {

using WaitGraph =
    boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, boost::no_property,
                                       boost::no_property, unsigned, unsigned>;

struct PathFollower : boost::default_dfs_visitor {
  void discover_vertex(unsigned node, const WaitGraph& /*graph*/) const {
    path.push_back(static_cast<int>(node));
  }
  void finish_vertex(unsigned node, const WaitGraph& /*graph*/) const {
    found.order.push_back(static_cast<int>(node));
    path.pop_back();
  }
  void back_edge(WaitGraph::edge_descriptor edge, const WaitGraph& graph) const {
    if (found.cycle.empty())
      found.cycle.assign(std::ranges::find(path, static_cast<int>(target(edge, graph))),
                         path.end());
  }

  DependencyOrder& found;
  std::vector<int>& path;
};

}  // namespace

DependencyOrder order_dependencies(int nodes, std::span<const std::pair<int, int>> waits) {
  if (nodes <= 0) return {};
  const WaitGraph graph(boost::edges_are_sorted, waits.begin(), waits.end(),
                        static_cast<unsigned>(nodes), static_cast<unsigned>(waits.size()));
  DependencyOrder found;
  std::vector<int> path;
  std::vector<boost::default_color_type> colours(nodes);
  boost::depth_first_search(graph, PathFollower{{}, found, path}, colours.data());
  return found;
}

}  // namespace collsim
