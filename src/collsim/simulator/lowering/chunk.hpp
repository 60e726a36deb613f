#pragma once

#include "collsim/simulator/engine/engine.hpp"
#include "collsim/simulator/lowering/loads.hpp"
#include "collsim/simulator/lowering/transport.hpp"

namespace collsim {

/// Adds every leg of every transfer to the engine, and what they carry to `loads`.
/// Returns the activity that finishes when all have arrived.
ActivityId lower_chunks(const TransferList& transfers, Transport& transport, Engine& engine,
                        Loads& loads);

}  // namespace collsim
