#pragma once

#include <span>

#include "collsim/measurements/measurement.hpp"

namespace collsim {

/// Every run in the files and folders. An empty `format` is told from the content. What a folder
/// holds beside measurements is passed over with a warning, and a log with nothing in it is a run
/// that failed.
std::vector<Run> read_runs(std::span<const std::string> paths, std::string_view format,
                           Warnings& warnings);

/// For a folder that holds a trace, whose other files are not to be read as measurements.
std::vector<std::string> nccl_tests_logs_in(const std::string& folder);

/// Gives the runs that state no collective this one. If all state their own, it selects among them,
/// and is refused if none is of it.
void apply_collective(Collective collective, std::vector<Run>& runs, Warnings& warnings);

}  // namespace collsim
