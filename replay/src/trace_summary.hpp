#pragma once

#include "collsim/replay/plan/plan.hpp"
#include "collsim/replay/protocol/tasks.hpp"
#include "collsim/replay/result.hpp"

namespace collsim::replay {

/// The points and the timed trace of at least one repetition. `wrong` is by call, or empty if the
/// data was not checked.
ReplayResult summarise_trace(const Plan& plan, const JobShape& job,
                             std::span<const Timings> repetitions,
                             std::span<const std::int64_t> wrong);

/// Sets a point's median and spread from times in seconds.
void set_times(MeasuredPoint& point, const std::vector<double>& times);

}  // namespace collsim::replay
