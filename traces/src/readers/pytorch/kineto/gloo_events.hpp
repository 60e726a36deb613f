#pragma once

#include "readers/pytorch/kineto/events.hpp"

namespace collsim::traces::profiler {

/// For a job on CPUs. Adds each of Gloo's calls as a GPU's would be recorded: a launch, work on a
/// stream, and a synchronisation where the thread is seen to wait for it.
void add_gloo_events(TraceFile& file, Events& events);

}  // namespace collsim::traces::profiler
