#pragma once

#include "collsim/simulator/libraries/planner.hpp"

namespace collsim {

/// The planner for the library that `options` names, or for the file that its algorithm names.
std::unique_ptr<Planner> make_planner(const Communicator& communicator,
                                      const LibraryOptions& options, Warnings& warnings);

/// The library that goes with a cluster's GPUs, for a topology that names none.
std::string usual_library(const Cluster& cluster);

}  // namespace collsim
