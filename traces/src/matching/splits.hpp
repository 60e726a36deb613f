#pragma once

#include <span>

#include "matching/exchanges.hpp"
#include "matching/remarks.hpp"

namespace collsim::traces {

/// Shares `size` out in proportion to `weights`. None if that is evenly.
std::vector<Bytes> splits_in_proportion(const std::vector<std::int64_t>& weights, Bytes size);

/// By program and operation: what the rank received in an all-to-all whose splits are not recorded.
using ReceivedBytes = std::vector<std::map<int, Bytes>>;

/// Each member of such a call is taken to send in proportion to what the others received. That
/// keeps the load on every rank's links, out and in, though not the bytes of each pair.
void estimate_splits(Trace& trace, std::span<const Exchange> exchanges,
                     const ReceivedBytes& received, Remarks& remarks);

}  // namespace collsim::traces
