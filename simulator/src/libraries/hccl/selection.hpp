#pragma once

#include "libraries/hccl/servers.hpp"
#include "libraries/hccl/settings.hpp"

namespace collsim::hccl {

struct Selection {
  Algorithm algorithm;
  std::string reason;
};

/// The algorithms that HCCL has for this call on these servers.
std::vector<Algorithm> possible(const Servers& servers, const Call& call);

/// The user's choice, which is refused if it is not possible, or else HCCL's own.
Selection select(const Servers& servers, const Settings& settings, const Call& call);

}  // namespace collsim::hccl
