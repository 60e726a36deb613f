#pragma once

#include "collsim/simulator/schedule/schedule.hpp"

// Broadcast and reduce along a ring that is cut open at the root. The whole buffer crosses each of
// the n - 1 hops, slice by slice, with an equal share on each channel.

namespace collsim {

Pipelines chains(const std::vector<RingOrder>& channels, const Call& call,
                 const Transmission& transmission);

/// Gives each channel's hops an equal share of `range`.
void add_channels(Pipelines& set, const std::vector<Hops>& channels, ByteRange range);

}  // namespace collsim
