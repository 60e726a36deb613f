#pragma once

#include "collsim/replay/worker/backend.hpp"

namespace collsim::replay {

/// Writes known data where the batches send from, and impossible data where they receive.
void fill_buffers(Backend& backend, std::span<const Batch> batches, Heartbeat& heartbeat);

/// Appends, for each of their transfers, how many of the elements that it received are wrong.
void count_wrong(Backend& backend, std::span<const Batch> batches, Heartbeat& heartbeat,
                 std::vector<std::int64_t>& counts);

}  // namespace collsim::replay
