#pragma once

#include <vector>

#include "libraries/nccl/believed_node.hpp"

namespace collsim::nccl {

enum class Pattern : std::uint8_t { ring, balanced_tree, split_tree, tree, nvls };

/// One channel's way through a node.
struct Channel {
  std::vector<int> gpus;
  int nic_in = -1;
  int nic_out = -1;

  friend bool operator==(const Channel&, const Channel&) = default;
};

/// The terms of one attempt.
struct Terms {
  Pattern pattern = Pattern::ring;
  Speed intra = 0;
  Speed inter = 0;
  PathType type_intra = PathType::loc;
  PathType type_inter = PathType::pix;
  int cross_nic = 0;  ///< 0: leave by the NIC of entry; 1: by any; 2: pairs of channels swap NICs
  bool same_order = true;
  int least_channels = 1;
  int most_channels = 1;
};

struct Graph {
  Terms terms;
  std::vector<Channel> channels;
  int hops = 0;

  int count() const { return static_cast<int>(channels.size()); }
  std::int64_t total() const { return std::int64_t{count()} * terms.intra; }
};

struct Attempt {
  bool complete;  ///< it found the most channels allowed
  int steps_left;
};

/// Packs channels onto the node's links, depth first, for at most `steps` steps. A packing replaces
/// `best` if it carries more, or as much in fewer hops.
Attempt search_channels(const BelievedNode& node, const Terms& terms, int steps, Graph& best);

}  // namespace collsim::nccl
