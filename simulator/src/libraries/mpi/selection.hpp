#pragma once

#include <optional>

#include "collsim/simulator/schedule/call.hpp"
#include "libraries/mpi/algorithm.hpp"

namespace collsim::mpi {

struct Selection {
  Algorithm algorithm;
  std::string reason;
};

/// The modelled algorithms that can run this call.
std::vector<Algorithm> possible(const Call& call, int ranks);

/// The user's choice, which is refused if it is not possible, or else the nearest to Open MPI's.
Selection select(const Call& call, int ranks, std::optional<Algorithm> forced);

/// What Open MPI runs where its settings force an algorithm. Refuses one that is not modelled.
Selection select_as_set(const Call& call, int ranks, std::string_view algorithm);

}  // namespace collsim::mpi
