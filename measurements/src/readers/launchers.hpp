#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "collsim/core/files.hpp"
#include "collsim/measurements/measurement.hpp"

namespace collsim::readers {

/// The failure that a line reports, in the words of a benchmark, a launcher or a shell.
std::optional<RunFailure> failure_in(std::string_view line, const Location& where);

/// One failure sets off many messages. This keeps the earliest of those that say most.
void keep_clearer(std::optional<RunFailure>& kept, RunFailure next);

/// Marks the run during which each failure was reported. One before any run becomes a run without
/// samples.
void add_reported_failures(const TextFile& file, std::vector<Run>& runs);

/// What a command line asks of mpirun or srun. 0 where it does not say.
struct LaunchRequest {
  int processes = 0;
  int hosts = 0;
};

/// `command` is the part before the benchmark's name.
LaunchRequest launch_request_in(std::string_view command);

}  // namespace collsim::readers
