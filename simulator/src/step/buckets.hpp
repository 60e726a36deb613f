#pragma once

#include "collsim/traces/trace.hpp"

namespace collsim::workload {

/// Cuts the gradients that the marked groups reduce into buckets of `size`. False if there are
/// none.
bool rebucket(Trace& trace, const std::vector<bool>& is_data_group, Bytes size);

}  // namespace collsim::workload
