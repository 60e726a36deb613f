#pragma once

#include "collsim/simulator/schedule/call.hpp"
#include "collsim/simulator/schedule/transfers.hpp"

namespace collsim {

/// Proves that the transfers finish and leave the call's result on every rank, in whatever order
/// their waits allow. If not, raises an input error that names the transfer or rank at fault.
void verify(const TransferList& transfers, const Call& call, int ranks);

}  // namespace collsim
