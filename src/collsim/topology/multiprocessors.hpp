#pragma once

#include "collsim/topology/topology.hpp"

namespace collsim {

/// A GPU's SMs or compute units, which its compute shares with a library's channels. 0 if unknown.
int multiprocessors_of(const Device& gpu);

}  // namespace collsim
