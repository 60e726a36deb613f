#pragma once

#include <deque>
#include <string>
#include <vector>

#include "collsim/topology/node_graph.hpp"

namespace collsim {

/// One direction of one link, anywhere in a cluster.
using LinkId = int;

/// A node, or the nodes of one NVLink domain: all that is reached without a NIC.
struct Island {
  const NodeGraph* graph;
  int first_node;
  int first_gpu;
  LinkId first_link;
  int leaf_group;
};

/// A topology with every copy of its nodes laid out and its links numbered.
class Cluster {
 public:
  explicit Cluster(Topology topology);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  Cluster(Cluster&&) noexcept = default;
  Cluster& operator=(Cluster&&) = default;
  ~Cluster() = default;

  const Topology& topology() const { return topology_; }
  const std::vector<Island>& islands() const { return islands_; }
  int node_count() const { return node_count_; }
  int gpu_count() const { return gpu_count_; }

  /// The index of the island that holds a GPU.
  int island_of(int gpu) const;

  /// The link from a leaf up to the spine. The next one leads down.
  LinkId uplink(int leaf_group, int rail) const {
    return first_uplink_ + 2 * (leaf_group * rails_ + rail);
  }

  /// Each link's bandwidth in bytes a second, after any degradation.
  const std::vector<double>& capacities() const { return capacities_; }
  LinkKind kind_of(LinkId link) const;
  std::string name_of(LinkId link) const;

  /// Lowers both directions of "nic:NODE:INDEX", or of a GPU's "pcie:NODE:INDEX" or
  /// "nvlink:NODE:INDEX". Paths stay as they are: a library cannot see this.
  void degrade(std::string_view link, double fraction);

 private:
  void add_islands(const NodeType& type);
  void add_uplinks();
  const Island& island_with(LinkId link) const;

  Topology topology_;
  std::deque<NodeGraph> graphs_;
  std::vector<Island> islands_;
  std::vector<double> capacities_;
  int node_count_ = 0;
  int gpu_count_ = 0;
  int rails_ = 0;
  LinkId first_uplink_ = 0;
};

}  // namespace collsim
