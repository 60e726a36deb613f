#pragma once

#include "algorithms/teams.hpp"
#include "collsim/simulator/libraries/communicator.hpp"

namespace collsim::hccl {

/// HCCL's two levels. Servers with unequal numbers of ranks have no rails, so there each rank
/// counts as a server of its own.
struct Servers {
  Grid rows;   ///< each server's ranks
  Grid rails;  ///< the ranks at each position, one from each server
  bool uneven = false;

  explicit Servers(const Communicator& communicator);

  int count() const { return static_cast<int>(rows.size()); }
  int width() const { return static_cast<int>(rails.size()); }
  int ranks() const { return count() * width(); }

  struct Place {
    int server;
    int rail;
  };
  Place place_of(int rank) const;
};

}  // namespace collsim::hccl
