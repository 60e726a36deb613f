#pragma once

#include <string>

namespace collsim::replay {

inline constexpr const char* nccl_file_name = "libnccl.so.2";

/// The NCCL that the user's own jobs would run (see docs/install.md), as a path. It is just the
/// file's name where the choice is the dynamic loader's.
std::string find_nccl();

}  // namespace collsim::replay
