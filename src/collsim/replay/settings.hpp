#pragma once

#include "collsim/replay/result.hpp"

namespace collsim::replay {

/// Adds the environment variables that make the backend's library obey `--algorithm`, `--protocol`
/// and `--channels`. Empty and 0 leave the choice to the library.
void force_choices(JobOptions& options, const std::string& algorithm, const std::string& protocol,
                   int channels);

/// The algorithm that Open MPI's settings force for a collective, by `--algorithm`'s name for it.
/// Empty if they force none.
std::string forced_mpi_algorithm(const JobShape& job, Collective collective);

}  // namespace collsim::replay
