#pragma once

#include "system/built_system.hpp"

namespace collsim {

/// Refuses a job whose ranks cannot all reach each other, and names those that are cut off.
void check_connected(const JobGpus& job, const Cluster& cluster);

}  // namespace collsim
