// The settings that force Open MPI's algorithms. A replay puts them in Open MPI's environment and
// the simulator reads them back, so that a flag means the same to both.
#pragma once

#include <map>
#include <string>

#include "collsim/core/collective.hpp"

namespace collsim::mpi {

using Settings = std::map<std::string, std::string>;

/// Forces the algorithm on each collective that has it. Refuses one that none has.
Settings settings_for(std::string_view algorithm);

/// By --algorithm's name for it. Empty if the settings leave this collective to Open MPI.
std::string forced_algorithm(const Settings& settings, Collective collective);

/// The algorithms that can be forced on a collective.
std::vector<std::string_view> forcible_algorithms(Collective collective);

}  // namespace collsim::mpi
