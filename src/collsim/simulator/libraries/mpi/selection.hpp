#pragma once

#include <optional>

#include "collsim/simulator/libraries/mpi/algorithm.hpp"
#include "collsim/simulator/schedule/call.hpp"

namespace collsim::mpi {

struct Selection {
  Algorithm algorithm;
  std::string reason;
};

/// The modelled algorithms that can run this call.
std::vector<Algorithm> possible(const Call& call, int ranks);

/// The user's choice, which is refused if it is not possible, or else the nearest to Open MPI's.
Selection select(const Call& call, int ranks, std::optional<Algorithm> forced);

}  // namespace collsim::mpi
