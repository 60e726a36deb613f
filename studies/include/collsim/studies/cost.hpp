#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "collsim/topology/topology.hpp"

namespace collsim {

/// What one design is built of.
struct Inventory {
  std::string topology;
  std::int64_t nodes = 0;
  std::int64_t gpus = 0;
  std::int64_t nics = 0;
  std::int64_t switches = 0;
  std::int64_t switch_links = 0;  ///< cables between two switches
  std::int64_t host_links = 0;    ///< cables from a NIC to a switch
  std::int64_t ports = 0;         ///< of all switches, used or not
  Rate nic_rate;                  ///< the fastest NIC's
  Rate cable_rate;                ///< between switches

  friend bool operator==(const Inventory&, const Inventory&) = default;
};

Inventory inventory_of(const Topology& topology);

/// The user's prices, in any one currency. A part without any price is free.
class Prices {
 public:
  /// Takes PART=AMOUNT. PART@RATE prices the network's parts of one speed, and PART@TOPOLOGY the
  /// nodes or GPUs of one topology.
  void add(std::string_view assignment);

  bool empty() const { return prices_.empty(); }

  /// Nothing, with a warning, if a part has prices only for other speeds or topologies.
  std::optional<double> cost_of(const Inventory& inventory, Warnings& warnings) const;

 private:
  /// By part, then by variant. The empty variant is any.
  std::map<std::string_view, std::map<std::string, double>> prices_;
};

}  // namespace collsim
