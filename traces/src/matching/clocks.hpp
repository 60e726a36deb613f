#pragma once

#include "matching/exchanges.hpp"

namespace collsim::traces {

/// Sets each program's start so that the members of matched calls end together. The ranks' own
/// clocks play no part. Returns, by program, a number shared by those that are now on one clock.
std::vector<int> align_clocks(Trace& trace, std::span<const Exchange> exchanges);

}  // namespace collsim::traces
