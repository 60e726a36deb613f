#pragma once

#include "collsim/traces/trace.hpp"

namespace collsim {

/// Refuses a trace that cannot run: references to nothing, members that disagree on a call, or
/// operations that wait for each other. Messages name the file, rank and operation.
void validate_trace(const Trace& trace);

}  // namespace collsim
