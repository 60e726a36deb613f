#pragma once

#include "collsim/core/collective.hpp"

namespace collsim::mpi {

enum class Algorithm : std::uint8_t {
  linear,
  ring,
  recursive_doubling,
  recursive_halving,
  rabenseifner,
  binomial,
  bruck,
  pairwise,
  // Open MPI's rules name these too, but they are not modelled.
  segmented_ring,
  neighbor_exchange,
  nonoverlapping,
  binary_tree,
  knomial,
};

const NameTable<Algorithm>& algorithm_names();

}  // namespace collsim::mpi
