#pragma once

#include "collsim/api/requests.hpp"

namespace collsim::api {

/// Refuses an output that cannot be written, that is an input or another output, or that would
/// replace anything but an empty file or one of its own kind.
void check_outputs(Request request);

}  // namespace collsim::api
