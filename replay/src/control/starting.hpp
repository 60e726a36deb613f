#pragma once

#include <deque>

#include "collsim/core/process.hpp"
#include "collsim/replay/options.hpp"
#include "collsim/replay/protocol/invitation.hpp"
#include "collsim/replay/protocol/launcher.hpp"

namespace collsim::replay {

/// The backend's program, beside the running one. Raises an error that says what to install.
std::string backend_program(BackendKind backend);

/// Refuses options that do not go together, or not with the launcher that started this process.
void check_job_options(const JobOptions& options);

/// Whether one thread drives all the GPUs that a process sees.
bool is_serial(const JobOptions& options);

/// Nothing if this process is outside the job, even where a launcher started it.
std::optional<LaunchedProcess> own_place(const JobOptions& options);

/// Starts this rank's worker, or alone all of them, or the launcher that will.
std::deque<Child> start_workers(const JobOptions& options, const Invitation& invitation,
                                const std::vector<std::string>& invitation_files);

/// Why a worker or launcher that ended with `status` never joined, and what to do.
std::string explain_early_exit(const JobOptions& options, int status);

}  // namespace collsim::replay
