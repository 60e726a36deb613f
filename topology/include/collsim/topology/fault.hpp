#pragma once

#include <string>

#include "collsim/core/units.hpp"

namespace collsim {

/// A link, NIC or switch that keeps only a fraction of its rate. No library can see it.
struct Degradation {
  std::string link;
  double fraction;
  Seconds from{};  ///< counted from the start of the call or step
};

/// A link, NIC or switch that is gone. The library and the routing go round it.
struct Failure {
  std::string link;
  Seconds from{};
};

}  // namespace collsim
