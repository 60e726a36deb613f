#pragma once

#include <span>

#include "collsim/traces/readers/recording.hpp"

namespace collsim::traces {

extern const Format native;
extern const Format kineto;
extern const Format execution_trace;

/// Every format. A file is of the first that recognises it.
std::span<const Format* const> formats();

}  // namespace collsim::traces
