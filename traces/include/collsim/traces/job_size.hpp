#pragma once

#include <string_view>

#include "collsim/traces/trace.hpp"

namespace collsim {

/// Among the notes of a workload that runs on however many ranks there are.
inline constexpr std::string_view any_size_note =
    "workloads that state no number of ranks: `simulate` and `sweep` fill the system, and other "
    "commands take "
    "one replica of the model, or 8 ranks";

/// Spreads such a workload over `ranks`, if whole replicas fill them. Any other trace stays as it
/// is.
void fill_ranks(Trace& trace, std::int64_t ranks);

}  // namespace collsim
