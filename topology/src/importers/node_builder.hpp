#pragma once

#include <map>
#include <string>
#include <string_view>

#include "importers/parts.hpp"

namespace collsim::importers {

/// Says what was assumed of one file, once each.
class Assumptions {
 public:
  Assumptions(std::string origin, Warnings& warnings)
      : origin_(std::move(origin)), warnings_(&warnings) {}

  void say(std::string_view what) const;
  /// `setting` is what replaces the assumption, such as "nic.bandwidth=RATE".
  void say(std::string_view what, std::string_view setting) const;

 private:
  std::string origin_;
  Warnings* warnings_;
};

/// Drops what was said of a value that `--set key=...` then replaces.
void withdraw_assumptions(Warnings& warnings, std::string_view key);

/// Puts a node together, naming its devices and filling in the rates that no file states.
class NodeBuilder {
 public:
  explicit NodeBuilder(Assumptions assumptions) : assumptions_(std::move(assumptions)) {}

  int add(DeviceKind kind, std::string_view model = {});
  /// Gives a GPU the SMs of its product.
  void set_product(int gpu, const GpuPart& part);
  /// The CPU is linked to every earlier one.
  int add_cpu(std::string_view model);
  /// The model "efa" gets its generation from the node's GPUs.
  int add_nic(std::string_view model, Port port);
  /// For a file that cables GPUs straight to switches. `latency` is that cable's.
  void add_nic_to_gpu(int gpu, Rate rate, Seconds latency);

  void join(int from, int to, LinkKind kind, Rate bandwidth, int count = 1);
  /// Links at the usual rate for the GPU's model.
  void join_gpu(int gpu, int to, LinkKind kind, int count);
  /// For a file that states only the total. NCCL counts NVLinks to choose its channels, so the rate
  /// is divided among as many as the first GPU's model would need.
  void join_nvlinks(int from, int to, Rate total, Seconds latency);
  int nvswitch();
  /// Links all GPUs as `part`'s own board does.
  void add_usual_board(const GpuPart& part);

  NodeType& type() { return type_; }
  NodeType finish();

 private:
  void name_efa_generation();

  Assumptions assumptions_;
  NodeType type_{.name = "node"};
  std::map<DeviceKind, int> numbers_;
  int nvswitch_ = -1;
};

/// Gives each GPU the NIC that is usual for it, in every kind of node that has none.
void add_usual_nics(Topology& topology, const Assumptions& assumptions);

}  // namespace collsim::importers
