// The stages of planning, in their order.
#pragma once

#include "collsim/replay/plan/plan.hpp"

namespace collsim::replay {

/// Gives each recorded rank its batches, which wait also for the one before on their stream, and
/// matches their transfers into calls. The parts of ranks that were not recorded are added last.
void draft_batches(Plan& plan);

/// By batch: one that stands for all those that calls link it to, however indirectly.
std::vector<int> linked_batches(const Plan& plan);

/// Sorts the batches into the order of issue and numbers the steps. Compute that takes no time is
/// left out, and what waited for it waits for what it waited for.
void order_batches(Plan& plan);

/// Refuses the plan if ranks that run one step at a time would wait for each other.
void check_serial_run(const Plan& plan);

/// Gives each stream a part of its rank's buffer that holds its largest batch.
void lay_out_memory(Plan& plan, BackendKind backend);

}  // namespace collsim::replay
