#pragma once

#include <utility>

#include "libraries/nccl/sizing.hpp"

namespace collsim::nccl {

/// Lays an algorithm over the communicator's channels.
std::pair<Schedule, Wiring> schedule_for(const Channels& channels, const Call& call,
                                         Algorithm algorithm, const Sizing& sizing);

}  // namespace collsim::nccl
