#pragma once

#include <string>

namespace collsim::replay {

/// Finds and loads this machine's NCCL, and returns its file. It must come before any call of NCCL.
std::string load_nccl();

}  // namespace collsim::replay
