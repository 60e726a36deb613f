#pragma once

#include "collsim/traces/trace.hpp"

namespace collsim {

/// Refuses a trace that cannot run: references to nothing, members that disagree on a call, or
/// operations that wait for each other. Messages name the file, rank and operation.
void validate_trace(const Trace& trace);

/// The first part of that: every stream, group, peer and dependency exists, and is in range.
void check_references(const Trace& trace);

/// The last part: describes operations that wait for each other, if there are any.
std::optional<std::string> find_deadlock(const Trace& trace);

}  // namespace collsim
