#pragma once

#include <vector>

#include "collsim/simulator/libraries/nccl/rules.hpp"

namespace collsim::nccl {

struct Corner {
  int ranks;
  Bytes size;
};

/// A polygon whose edges are straight on logarithmic axes, and part of it.
struct Region {
  Choice choice;
  std::vector<Corner> corners;
};

struct Chart {
  std::string_view efa;
  int gpus_per_node;
  Collective collective;
  std::vector<Region> regions;  ///< where two overlap, the first holds
};

const std::vector<Chart>& aws_charts();

}  // namespace collsim::nccl
