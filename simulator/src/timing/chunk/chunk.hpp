#pragma once

#include "engine/engine.hpp"
#include "timing/timing_model.hpp"

namespace collsim {

/// Adds every leg of every transfer to the engine, and what they carry to `loads`.
/// Returns the activity that finishes when all have arrived.
ActivityId add_chunks(const TransferList& transfers, Transport& transport, Engine& engine,
                      Loads& loads);

/// Adds these groups' transfers, and runs the engine until they and the activities `ends` are done.
Timed run_with_chunks(std::span<const GroupCall> groups, std::vector<ActivityId> ends,
                      Engine& engine, Loads& loads);

}  // namespace collsim
