#pragma once

#include <map>

#include "collsim/core/error.hpp"

namespace collsim::traces {

/// What reading a trace skipped or assumed.
struct Remarks {
  std::map<std::string, std::int64_t> counts;
  /// Those that can change an answer much, and so are not left for the user to ask for.
  Warnings warnings;
};

}  // namespace collsim::traces
