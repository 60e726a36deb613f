#include "collsim/simulator/cut_off.hpp"

#include <algorithm>
#include <map>

#include <boost/pending/disjoint_sets.hpp>

#include "collsim/traces/rank_ranges.hpp"

namespace collsim {
namespace {

/// For each device, a number that those joined to it inside the island share.
std::vector<int> parts_of(const NodeGraph& graph) {
  boost::disjoint_sets_with_storage<> sets(graph.devices().size());
  for (const Edge& edge : graph.edges()) {
    if (edge.kind != LinkKind::network) sets.union_set(edge.from, edge.to);
  }
  std::vector<int> parts(graph.devices().size());
  for (int device = 0; int& part : parts) part = static_cast<int>(sets.find_set(device++));
  return parts;
}

/// Marks the ranks that are apart from most of their island's.
std::vector<bool> cut_off_in_islands(const JobGpus& job, const Cluster& cluster) {
  std::vector<bool> is_cut_off(job.gpus.size());
  std::map<const NodeGraph*, std::vector<int>> known;
  for (auto first = job.gpus.begin(); first != job.gpus.end();) {
    const Island& island = cluster.islands()[cluster.island_of(*first)];
    const std::vector<int>& gpus = island.graph->gpus();
    std::vector<int>& parts = known[island.graph];
    if (parts.empty()) parts = parts_of(*island.graph);
    const auto end = std::lower_bound(first, job.gpus.end(), island.first_gpu + std::ssize(gpus));
    const auto part_of = [&](int gpu) { return parts[gpus[gpu - island.first_gpu]]; };
    std::vector<int> sizes(parts.size());
    for (const int gpu : std::span(first, end)) ++sizes[part_of(gpu)];
    const auto largest = std::ranges::max_element(sizes) - sizes.begin();
    for (; first != end; ++first) is_cut_off[first - job.gpus.begin()] = part_of(*first) != largest;
  }
  return is_cut_off;
}

std::string listed(std::string_view noun, std::span<const int> numbers) {
  return fmt::format("{}{} {}", noun, numbers.size() > 1 ? "s" : "",
                     traces::format_rank_ranges(numbers));
}

}  // namespace

void check_connected(const JobGpus& job, const Cluster& cluster) {
  const std::vector<int> islands = cluster.cut_off_islands();
  const std::vector<bool> in_islands = cut_off_in_islands(job, cluster);
  std::vector<int> ranks;
  std::vector<int> nodes;
  for (int rank = 0; rank < std::ssize(job.gpus); ++rank) {
    if (!in_islands[rank] &&
        !std::ranges::binary_search(islands, cluster.island_of(job.gpus[rank])))
      continue;
    ranks.push_back(rank);
    if (nodes.empty() || nodes.back() != job.nodes[rank]) nodes.push_back(job.nodes[rank]);
  }
  if (ranks.empty()) return;
  throw InputError(
      "the cluster is split: {} on {} {} cut off from the rest. Fail less, or leave those hosts "
      "out with --placement",
      listed("rank", ranks), listed("node", nodes), ranks.size() > 1 ? "are" : "is");
}

}  // namespace collsim
