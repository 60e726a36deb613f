#pragma once

#include "collsim/simulator/cost/loads.hpp"
#include "cost/transport.hpp"
#include "engine/engine.hpp"

namespace collsim {

/// Adds every leg of every transfer to the engine, and what they carry to `loads`.
/// Returns the activity that finishes when all have arrived.
ActivityId lower_chunks(const TransferList& transfers, Transport& transport, Engine& engine,
                        Loads& loads);

}  // namespace collsim
