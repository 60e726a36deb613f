#pragma once

#include <string_view>

#include "collsim/simulator/libraries/planner.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim::nccl {

/// What collsim makes of one of NCCL's or RCCL's environment variables.
enum class Treatment : std::uint8_t {
  simulated,
  no_effect,   ///< on the time of a healthy cluster's calls
  unmodelled,  ///< it would change the time
  unknown,     ///< no release up to 2.30 reads it
};

Treatment treatment_of(std::string_view name, std::string_view value);
InputError unknown_variable(std::string_view name);

/// Leaves of the hardware what the variables let NCCL use.
void restrict_hardware(const LibraryOptions& options, Topology& topology);

}  // namespace collsim::nccl
