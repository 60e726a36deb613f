#pragma once

#include "libraries/hccl/servers.hpp"
#include "libraries/hccl/settings.hpp"

namespace collsim::hccl {

/// How much of each rank's piece, or of a send, one pass through HCCL's buffer takes.
Bytes pass_size(const Servers& servers, Bytes buffer, const Call& call, Algorithm algorithm);

/// The passes, each with its copies into and out of the buffer. `servers` must outlive it.
Rounds schedule_for(const Servers& servers, Bytes buffer, const Call& call, Algorithm algorithm);

}  // namespace collsim::hccl
