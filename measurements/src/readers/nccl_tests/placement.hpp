#pragma once

#include "readers/nccl_tests/job.hpp"

namespace collsim::readers {

/// Fills in the ranks, nodes, device and split that the job's device list and settings state.
/// A list without its end gives no ranks.
void fill_placement(const Job& job, Run& run);

}  // namespace collsim::readers
