#pragma once

#include <deque>

#include "collsim/replay/control/child.hpp"
#include "collsim/replay/options.hpp"

namespace collsim::replay {

/// The backend's program, beside the running one. Raises an error that says what to install.
std::string backend_program(BackendKind backend);

/// Refuses options that do not go together, or not with the launcher that started this process.
void check_job_options(const JobOptions& options);

/// Whether one thread drives all the GPUs that a process sees.
bool is_serial(const JobOptions& options);

/// What admits a worker where the ranks can share no secret.
std::string public_secret();

/// The file through which rank 0 invites ranks that a launcher started. Empty if they need none.
std::string invitation_file(const JobOptions& options);

/// Starts this rank's worker, or alone all of them, or the launcher that will.
std::deque<Child> start_workers(const JobOptions& options, const std::string& invitation);

/// Why a worker or launcher that ended with `status` never joined, and what to do.
std::string explain_early_exit(const JobOptions& options, int status);

}  // namespace collsim::replay
