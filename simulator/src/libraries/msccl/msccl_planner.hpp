#pragma once

#include "collsim/core/files.hpp"
#include "collsim/simulator/libraries/planner.hpp"

namespace collsim {

/// Runs one algorithm in MSCCL's XML at every size, over NCCL's connections. An algorithm that
/// would hang or give a wrong result is an input error that names the steps at fault.
std::unique_ptr<Planner> make_msccl_planner(const TextFile& file, const Communicator& communicator,
                                            const LibraryOptions& options, Warnings& warnings);

}  // namespace collsim
