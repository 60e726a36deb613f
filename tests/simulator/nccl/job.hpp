#pragma once

#include <memory>
#include <string>
#include <utility>

#include "collsim/topology/load.hpp"
#include "collsim/topology/overrides.hpp"
#include "libraries/nccl/channels.hpp"
#include "libraries/nccl/nccl_planner.hpp"
#include "support.hpp"

namespace collsim::nccl {

inline Topology copies_of(Topology topology, int nodes) {
  set_node_count(topology, nodes);
  return topology;
}

inline Topology nodes_of(std::string_view preset, int nodes = 1) {
  return copies_of(load_preset(preset), nodes);
}

/// NCCL on the first `gpus_per_node` GPUs of each node, or on all of them. Without a version in the
/// options, it is the newest.
class Job {
 public:
  explicit Job(Topology topology, LibraryOptions options = {}, int gpus_per_node = most_gpus)
      : cluster_(std::move(topology)),
        communicator_(cluster_, first_gpus(gpus_per_node)),
        options_(std::move(options)) {}

  const Communicator& communicator() const { return communicator_; }

  const Channels& channels() {
    if (!channels_) {
      Warnings unread;
      const Rules rules = rules_for(options_.version(), unread);
      channels_ = std::make_unique<Channels>(communicator_, rules,
                                             read_settings(communicator_, rules, options_, unread));
    }
    return *channels_;
  }

  const Planner& planner() {
    if (!planner_) planner_ = make_nccl_planner(communicator_, options_, warnings_);
    return *planner_;
  }

  const Warnings& warnings() {
    planner();
    return warnings_;
  }

  Plan plan(Bytes size, Collective collective = Collective::all_reduce) {
    return planner().plan({.collective = collective, .size = size});
  }

  /// As in "ring/ll".
  std::string pick(Bytes size, Collective collective = Collective::all_reduce) {
    const Plan chosen = plan(size, collective);
    return chosen.algorithm + "/" + chosen.protocol;
  }

 private:
  std::vector<int> first_gpus(int gpus_per_node) const {
    std::vector<int> gpus;
    for (const Domain& domain : cluster_.domains()) {
      const std::vector<int>& devices = domain.graph->gpus();
      for (int g = 0; g < std::ssize(devices); ++g) {
        if (domain.graph->number_of(devices[g]) < gpus_per_node)
          gpus.push_back(domain.first_gpu + g);
      }
    }
    return gpus;
  }

  Cluster cluster_;
  Communicator communicator_;
  LibraryOptions options_;
  Warnings warnings_;
  std::unique_ptr<Channels> channels_;
  std::unique_ptr<Planner> planner_;
};

/// Channels and GB/s, as in "8x24", or "8x30/24" where the speeds inside and between nodes differ.
inline std::string shape_of(const Agreed& graph) {
  std::string shape = fmt::format("{}x{:g}", graph.count, graph.terms.intra / 1000.0);
  if (graph.terms.inter != graph.terms.intra)
    shape += fmt::format("/{:g}", graph.terms.inter / 1000.0);
  return shape;
}

}  // namespace collsim::nccl
