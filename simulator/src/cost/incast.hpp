#pragma once

#include "collsim/simulator/libraries/communicator.hpp"
#include "collsim/simulator/schedule/schedule.hpp"

namespace collsim {

/// Whether several nodes stream to one NIC at once, whichever library sends. Schedules that go in
/// rounds or list their transfers are taken to have one sender at a time.
bool has_incast(const Schedule& schedule, const Call& call, const Communicator& group);

}  // namespace collsim
