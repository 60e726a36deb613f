#pragma once

#include "collsim/traces/trace.hpp"

namespace collsim {

/// A profile may show a gap between the end of all that a kernel waited for and its start. The gap
/// is an operation of this name on a host stream, which takes over the kernel's dependencies.
inline constexpr std::string_view delay_name = "delay";

inline bool is_delay(const Operation& operation, const Program& program) {
  return operation.name == delay_name && program.streams[operation.stream].is_host;
}

}  // namespace collsim
