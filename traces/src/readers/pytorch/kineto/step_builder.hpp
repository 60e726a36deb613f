#pragma once

#include "readers/pytorch/kineto/events.hpp"

namespace collsim::traces::profiler {

/// Turns a rank's events into streams and dependencies.
///
/// Each operation lasts from the end of what it waited for to its own end. So the recorded step
/// comes back when calls take as long as they did, and no waiting is left in any duration.
Recording build_step(const Events& events);

}  // namespace collsim::traces::profiler
