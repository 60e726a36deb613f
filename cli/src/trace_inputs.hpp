#pragma once

#include "collsim/calibration/series.hpp"
#include "collsim/cli/arguments.hpp"
#include "collsim/simulator/step/step.hpp"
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

/// Simulates a trace to judge its measured times. If it names other devices than the topology's,
/// that goes to `batch`.
Step step_to_judge(std::span<const std::string> paths, const Arguments& arguments,
                   const Setup& setup, Batch& batch, Warnings& warnings);

StepOptions step_options_from(const Arguments& arguments);

/// The trace as the what-if flags leave it. One that could never run is refused, since a file that
/// held it would not open.
Trace changed_trace_from(const Arguments& arguments, Warnings& warnings);

/// The runs in the measurement files, and the transit in the traces among them.
Batch batch_from(const Arguments& arguments, const Setup& setup, FailedRuns failed,
                 Warnings& warnings);

/// Refuses the flags that describe a benchmark's rows, where every file is a trace.
void check_flags_suit_traces(const Arguments& arguments);

std::vector<RunFailure> failed_replays_among(std::span<const std::string> paths);

/// For `compare` and `calibrate`, which cannot do without rows. Where the text is not shown,
/// warnings tell of the runs that failed or are left out.
void require_rows(const Batch& batch, const Arguments& arguments, Warnings& warnings);

}  // namespace collsim::cli
