#include "system/cut_off.hpp"

#include <algorithm>
#include <map>

#include "collsim/traces/rank_ranges.hpp"

namespace collsim {
namespace {

/// Directly, or through one other GPU.
bool reaches(const NodeGraph& graph, int from, int to) {
  return graph.reach(from, to).type != PathType::none ||
         std::ranges::any_of(graph.gpus(), [&](int relay) {
           return std::max(graph.reach(from, relay).type, graph.reach(relay, to).type) ==
                  PathType::nvl;
         });
}

/// Marks the worst connected GPUs, one by one, until the others all reach each other.
std::vector<bool> out_of_reach(const NodeGraph& graph, const std::vector<int>& gpus) {
  std::vector<bool> is_cut_off(gpus.size());
  std::vector<int> missed(gpus.size());
  const auto count_misses = [&](int from, int change) {
    for (std::size_t to = 0; to < gpus.size(); ++to)
      missed[to] += reaches(graph, from, gpus[to]) ? 0 : change;
  };
  for (const int gpu : gpus) count_misses(gpu, 1);
  while (std::ranges::max(missed) > 0) {
    const auto worst = std::max_element(missed.rbegin(), missed.rend()).base() - 1 - missed.begin();
    is_cut_off[worst] = true;
    missed[worst] = 0;
    count_misses(gpus[worst], -1);
  }
  return is_cut_off;
}

/// The same for each rank, in its own domain.
std::vector<bool> cut_off_in_domains(const JobGpus& job, const Cluster& cluster) {
  std::vector<bool> is_cut_off;
  std::map<const NodeGraph*, std::vector<bool>> known;
  while (is_cut_off.size() < job.gpus.size()) {
    const auto first = job.gpus.begin() + std::ssize(is_cut_off);
    const Domain& domain = cluster.domains()[cluster.domain_of(*first)];
    std::vector<bool>& own = known[domain.graph];
    if (own.empty()) {
      const std::vector<int>& all = domain.graph->gpus();
      std::vector<int> gpus(
          first, std::lower_bound(first, job.gpus.end(), domain.first_gpu + std::ssize(all)));
      for (int& gpu : gpus) gpu = all[gpu - domain.first_gpu];
      own = out_of_reach(*domain.graph, gpus);
    }
    is_cut_off.insert(is_cut_off.end(), own.begin(), own.end());
  }
  return is_cut_off;
}

std::string listed(std::string_view noun, std::span<const int> numbers) {
  return fmt::format("{}{} {}", noun, numbers.size() > 1 ? "s" : "",
                     traces::format_rank_ranges(numbers));
}

}  // namespace

void check_connected(const JobGpus& job, const Cluster& cluster) {
  const std::vector<int> domains = cluster.cut_off_domains();
  const std::vector<bool> in_domains = cut_off_in_domains(job, cluster);
  std::vector<int> ranks;
  std::vector<int> nodes;
  for (int rank = 0; rank < std::ssize(job.gpus); ++rank) {
    if (!in_domains[rank] &&
        !std::ranges::binary_search(domains, cluster.domain_of(job.gpus[rank])))
      continue;
    ranks.push_back(rank);
    if (nodes.empty() || nodes.back() != job.nodes[rank]) nodes.push_back(job.nodes[rank]);
  }
  if (ranks.empty()) return;
  throw InputError(
      "the cluster is split: {} on {} {} cut off from the rest. Fail less, or leave those hosts "
      "out with {}",
      listed("rank", ranks), listed("node", nodes), ranks.size() > 1 ? "are" : "is",
      flag::placement);
}

}  // namespace collsim
