#pragma once

#include "algorithms/teams.hpp"

// Reduce-scatter in log2 n steps, in each of which a member gives half of what it still holds to a
// partner; all-gather is the same backwards. Each sends (n - 1) / n of the buffer. One after the
// other they are Rabenseifner's all-reduce. Where n is no power of two, neighbours fold into one
// before and unfold after: two more steps, which carry the whole buffer unless it is scattered.

namespace collsim {

/// Which partner the largest message goes to.
enum class Halves : std::uint8_t { to_nearest, to_farthest };

void halving_reduce_scatter(const Teams& teams, Halves halves = Halves::to_nearest);
void doubling_all_gather(const Teams& teams, Halves halves = Halves::to_nearest);
void halving_doubling_all_reduce(const Teams& teams);

}  // namespace collsim
