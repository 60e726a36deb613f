#pragma once

#include "collsim/replay/protocol/channel.hpp"
#include "collsim/replay/protocol/invitation.hpp"

namespace collsim::replay {

/// Tries until the coordinator admits this worker. Raises an error with the remedy if it is there,
/// but this worker cannot learn its secret.
std::unique_ptr<Channel> join_coordinator(Network& network, const Meeting& meeting);

}  // namespace collsim::replay
