#pragma once

#include <functional>

#include "collsim/simulator/schedule/schedule.hpp"

// All-to-all, gather, scatter and sends: each piece goes straight to its receiver, in one step.
// A rank's piece for itself is a local copy. In an uneven all-to-all, pieces lie end to end in
// rank order, in both buffers.

namespace collsim {

struct Delivery {
  int from;
  int to;
  Bytes source;  ///< offset in the sender's input
  Bytes target;  ///< offset in the receiver's output
  Bytes bytes;
};

bool is_exchange(Collective collective);

/// Visits what an exchange must deliver.
void for_each_delivery(const Call& call, int ranks,
                       const std::function<void(const Delivery&)>& visit);

TransferList expand_exchange(const Exchange& exchange, const Call& call, int ranks);

}  // namespace collsim
