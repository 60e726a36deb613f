#pragma once

#include <span>
#include <string>
#include <string_view>

#include "libraries/mscclpp/grid.hpp"

namespace collsim::mscclpp {

/// Flows grow with the square of the ranks. At this many, an all-to-all takes seconds to simulate.
inline constexpr int most_ranks = 128;

struct Kernel {
  Collective collective;
  int number;
  void (*run)(Grid&);
  std::string_view protocol;
  std::string_view idea;
  int least_nodes = 1;
  int most_nodes = most_ranks;
  int least_gpus_per_node = 1;
  Bytes suits_up_to = largest_size;  ///< larger calls do not get it as their default

  std::string name() const;
  /// Why it cannot run on this shape. Empty if it can.
  std::string obstacle(Shape shape) const;
  TransferList schedule(const Call& call, Shape shape) const;
};

/// Every kernel, each collective's in the order in which they serve as its default.
std::span<const Kernel> catalogue();

}  // namespace collsim::mscclpp
