#include "collsim/simulator/libraries/communicator.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace collsim {

Communicator::Communicator(const Cluster& cluster, const std::vector<int>& gpus)
    : cluster_(&cluster), bindings_(gpus.size()) {
  ensure(!gpus.empty(), "a communicator needs ranks");
  std::unordered_map<int, int> site_on_domain;
  for (int rank = 0; rank < ranks(); ++rank) {
    const int domain = cluster.domain_of(gpus[rank]);
    const auto [entry, is_new] = site_on_domain.try_emplace(domain, site_count());
    if (is_new) sites_.push_back({.domain = &cluster.domains()[domain]});
    sites_[entry->second].ranks.push_back(rank);
  }
  std::map<std::pair<const NodeGraph*, std::vector<int>>, int> layout_numbers;
  for (int s = 0; s < site_count(); ++s) {
    Site& site = sites_[s];
    const NodeGraph* graph = site.domain->graph;
    std::ranges::sort(site.ranks, {}, [&](int rank) { return gpus[rank]; });
    std::vector<int> devices;
    for (const int rank : site.ranks) {
      const int device = graph->gpus().at(gpus[rank] - site.domain->first_gpu);
      ensure(devices.empty() || devices.back() != device, "two ranks share a GPU");
      bindings_[rank] = {s, static_cast<int>(devices.size()), device, gpus[rank]};
      devices.push_back(device);
    }
    const auto [entry, is_new] = layout_numbers.try_emplace({graph, devices}, layouts_.size());
    if (is_new) layouts_.push_back({graph, devices});
    site.layout = entry->second;
  }
}

}  // namespace collsim
