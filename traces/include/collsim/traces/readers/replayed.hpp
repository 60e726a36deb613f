#pragma once

#include "collsim/traces/readers/recording.hpp"

namespace collsim::traces {

/// The result of replaying a trace, which holds that trace with its measured times.
extern const Format replayed;

bool is_replayed_trace(const std::string& path);

}  // namespace collsim::traces
