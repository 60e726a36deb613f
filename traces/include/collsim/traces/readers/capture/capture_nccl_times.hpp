#pragma once

#include "collsim/traces/readers/capture/capture_log.hpp"

namespace collsim::traces {

/// Leaves each call of one process its own times, or none. The log's notes count those without.
void settle_nccl_times(CaptureLog& log);

}  // namespace collsim::traces
