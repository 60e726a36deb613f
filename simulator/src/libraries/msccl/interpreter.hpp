#pragma once

#include <memory>

#include "collsim/simulator/schedule/schedule.hpp"
#include "libraries/msccl/step_graph.hpp"

// Spells out what MSCCL's interpreter does. Each thread block runs its steps in order. A chunk too
// long for one slot of a connection's buffer is cut, and the whole program repeats for each part,
// which pipelines it. A step's short chunks share a slot. A sender stalls until the receiver has
// emptied the slot that it needs.

namespace collsim::msccl {

struct Execution {
  Bytes chunk = 1;
  bool in_place = true;
  /// Its slicing's chunk is one slot, and `messages_in_flight` the number of slots, or 0 for any.
  Transmission transmission;
};

/// The transfers are named after their steps.
TransferList interpret(const std::shared_ptr<const StepGraph>& graph, const Execution& execution);

}  // namespace collsim::msccl
