#pragma once

#include "collsim/calibration/series.hpp"
#include "collsim/cli/arguments.hpp"
#include "collsim/simulator/workload/step.hpp"
#include "collsim/traces/read_trace.hpp"

namespace collsim::cli {

/// Refuses a collective's flags beside a trace, a trace's without one, and having neither.
void check_flags_suit_workload(const Arguments& arguments);

/// Those of the measurement files that are traces.
std::vector<std::string> traces_among_files(const Arguments& arguments);

/// Shows progress on the terminal, if there is one.
SourcedTrace trace_from(std::span<const std::string> paths, const Arguments& arguments,
                        Warnings& warnings);
/// The same, with what its readers skipped or assumed among the warnings.
Trace noted_trace_from(std::span<const std::string> paths, const Arguments& arguments,
                       Warnings& warnings);

StepOptions step_options_from(const Arguments& arguments);

/// The trace as the what-if flags leave it. One that could never run is refused, since a file that
/// held it would not open.
Trace changed_trace_from(const Arguments& arguments, Warnings& warnings);

/// The runs in the measurement files, and the transit in the traces among them.
std::vector<Series> series_from(const Arguments& arguments, const Setup& setup, Warnings& warnings);

}  // namespace collsim::cli
