#pragma once

#include "collsim/cli/arguments.hpp"
#include "collsim/topology/load.hpp"

namespace collsim::cli {

TopologySources sources_from(const Arguments& arguments);

}  // namespace collsim::cli
