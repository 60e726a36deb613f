#pragma once

#include <cstdint>
#include <vector>

#include "collsim/topology/node_faults.hpp"

namespace collsim {

/// How near two devices are, best first, in the words of nvidia-smi and NCCL.
enum class PathType : std::uint8_t {
  loc,  ///< the same device
  nvl,  ///< NVLink, NVSwitch, HCCS or xGMI
  nvb,  ///< two such links, through another GPU
  c2c,  ///< the link between a Grace CPU and its GPU
  pix,  ///< one PCIe switch
  pxb,  ///< several PCIe switches
  p2c,  ///< C2C, then PCIe
  pxn,  ///< NVLink to another GPU, then that GPU's NIC
  phb,  ///< through a CPU
  sys,  ///< across sockets
  none,
};

const NameTable<PathType>& path_type_names();

/// One direction of a link. Edge e ^ 1 is the other.
struct Edge {
  int from;
  int to;
  LinkKind kind;
  Rate bandwidth;  ///< of all parallel links together
  int count;
  Seconds latency;
};

/// A path takes its worst type and its narrowest link.
struct Reach {
  PathType type = PathType::none;
  int hops = 0;
  Rate width;
};

/// A part that has failed in one node of an NVLink domain.
struct Outage {
  int node;
  NodePart part;

  friend auto operator<=>(const Outage&, const Outage&) = default;
};

/// The inside of one node, or of several nodes that share their NVSwitches, with the paths in it.
/// Parallel links become one edge, and NVSwitches that serve the same GPUs become one vertex.
class NodeGraph {
 public:
  /// Stands for the fabric, at the far end of a NIC's port.
  static constexpr int outside = -1;

  explicit NodeGraph(const NodeType& type, int nodes = 1, const std::vector<Outage>& outages = {});

  int nodes() const { return nodes_; }
  /// The NICs of each node, failed ones too.
  int rails() const { return rails_; }
  /// A node's working NIC on a rail, or -1.
  int nic_on(int node, int rail) const;
  /// The vertex of one of the type's devices.
  int vertex_of(int node, int device) const { return vertices_[node][device]; }
  const std::vector<Device>& devices() const { return devices_; }
  const std::vector<Edge>& edges() const { return edges_; }
  const std::vector<int>& gpus() const { return gpus_; }
  const std::vector<int>& nics() const { return nics_; }
  const std::vector<int>& cpus() const { return cpus_; }

  /// Which of the nodes holds the device.
  int node_of(int device) const { return places_[device].node; }
  /// The device's number among those of its kind in its node. A NIC's number is its rail.
  int number_of(int device) const { return places_[device].number; }
  /// The edge from a NIC into the fabric.
  int port_of(int nic) const { return places_[nic].port; }
  /// The device's nearest CPU, or -1.
  int cpu_of(int device) const { return places_[device].cpu; }
  /// The NVSwitch that a GPU is attached to, or -1.
  int switch_of(int gpu) const { return places_[gpu].nvswitch; }

  /// The shortest path that passes through no GPU or NIC, and the widest of those.
  Reach reach(int from, int to) const { return step(from, to).reach; }

  /// Visits the edges of that path, last first.
  template <typename Visit>
  void for_each_edge(int from, int to, Visit&& visit) const {
    for (int at = to; at != from;) {
      const int edge = step(from, at).edge;
      ensure(edge >= 0, "a route was asked for between unconnected devices");
      visit(edge);
      at = edges_[edge].from;
    }
  }

 private:
  struct Place {
    int node = 0;
    int number = 0;
    int port = -1;
    int cpu = -1;
    int nvswitch = -1;
  };
  struct Step {
    Reach reach;
    int edge = -1;
  };

  const Step& step(int from, int to) const { return steps_[from * devices_.size() + to]; }
  void add_devices(const NodeType& type);
  void remove_nics(const std::vector<Outage>& outages);
  void add_edges(const NodeType& type, const std::vector<Outage>& outages);
  void find_paths();
  void find_neighbours();
  PathType type_after(const Edge& edge, const Step& before) const;

  int nodes_;
  int rails_;
  std::vector<std::vector<int>> vertices_;
  std::vector<Device> devices_;
  std::vector<Place> places_;
  std::vector<Edge> edges_;
  std::vector<int> gpus_, nics_, cpus_;
  std::vector<Step> steps_;
};

/// Refuses a node without GPUs, or with devices that no link reaches.
void check_node_type(const NodeType& type);

}  // namespace collsim
