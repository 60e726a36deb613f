#pragma once

#include <optional>
#include <string_view>

#include "collsim/topology/topology.hpp"

namespace collsim {

/// Some links of one of a node's devices.
struct NodePart {
  int device;                    ///< of the node's type
  std::optional<LinkKind> kind;  ///< all kinds, for a switch
  int stripe = 0;                ///< which of the devices behind a striped NIC

  friend auto operator<=>(const NodePart&, const NodePart&) = default;
};

/// A name of the form KIND:NODE:INDEX, such as nic:3:0.
class NodePartName {
 public:
  NodePartName(std::string_view name, int nodes);

  int node() const { return node_; }
  /// Each of the devices behind a striped NIC has an index.
  NodePart part_in(const NodeType& type) const;

 private:
  std::string_view name_;
  std::string_view kind_;
  std::string_view index_;
  int node_;
};

}  // namespace collsim
