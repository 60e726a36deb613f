#pragma once

#include "collsim/cli/arguments.hpp"

namespace collsim::cli {

/// Refuses an output that cannot be written, that is an input or another output, or that would
/// replace anything but an empty file or one of its own kind.
void check_outputs(const Arguments& arguments);

}  // namespace collsim::cli
