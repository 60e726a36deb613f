#pragma once

#include "readers/pytorch/kineto/events.hpp"

namespace collsim::traces::profiler {

/// The innermost span of one sort that holds a runtime call's start.
const CallSpan* span_around(const Events& events, const RuntimeCall& call, bool is_annotation);

/// What an NCCL kernel ran: one collective, a batch of sends and receives, or nothing that can be
/// told. `previous` is when the thread of `launch` launched its NCCL kernel before this one.
std::vector<TorchCall> calls_of_kernel(const Events& events, const DeviceWork& kernel,
                                       const RuntimeCall* launch, double previous);

}  // namespace collsim::traces::profiler
