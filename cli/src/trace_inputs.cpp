#include "trace_inputs.hpp"

#include <algorithm>
#include <filesystem>

#include "collsim/calibration/trace_setup.hpp"
#include "collsim/calibration/transit.hpp"
#include "collsim/core/assignment.hpp"
#include "collsim/core/progress.hpp"
#include "collsim/core/text.hpp"
#include "collsim/measurements/replay_runs.hpp"
#include "collsim/report/batch_report.hpp"
#include "collsim/traces/readers/replayed.hpp"
#include "collsim/traces/validate.hpp"
#include "inputs.hpp"

namespace collsim::cli {
namespace {

using GivenFlag = std::pair<std::string_view, bool>;

double parse_speed_factor(std::string_view text, std::string_view flag) {
  constexpr double most = 1e6;
  const double factor = to_number(text).value_or(0);
  if (factor >= 1 / most && factor <= most) return factor;
  throw InputError("{} takes a factor from {} to {}, such as 1.5, not {}", flag, 1 / most, most,
                   quote(text));
}

void add_slow_rank(std::string_view assignment, WhatIf& what_if) {
  const auto [rank, value] = halves_of(assignment, "--slow-rank 3=1.2 or --slow-rank 3=4ms");
  Slowness& slowness = what_if.slow_ranks[parse_count(rank, "the slow rank", 0, most_trace_ranks)];
  if (value.ends_with('s')) {
    slowness.delay = parse_duration(value);
  } else {
    slowness.factor = parse_speed_factor(value, "--slow-rank");
  }
}

}  // namespace

void check_flags_suit_workload(const Arguments& arguments) {
  const auto refuse = [](std::initializer_list<GivenFlag> flags, std::string_view reason) {
    for (const auto& [flag, is_given] : flags) {
      if (is_given) throw InputError("{} {}", flag, reason);
    }
  };
  if (!arguments.traces.empty()) {
    refuse({{"--collective", !arguments.collective.empty()},
            {"--size", !arguments.sizes.empty()},
            {"a range of sizes",
             !(arguments.first_size + arguments.last_size + arguments.factor).empty()},
            {"--pair-sizes", !arguments.pair_sizes.empty()},
            {"--root", !arguments.root.empty()},
            {"--dtype", !arguments.data_type.empty()},
            {"--explain", arguments.explain}},
           "is for one collective, and a trace states its own calls. Drop it, or --trace");
    return;
  }
  refuse({{"--timeline", !arguments.timeline.empty()},
          {"--format", !arguments.format.empty()},
          {"--measured-transit", arguments.measured_transit},
          {"--compute-speed", !arguments.compute_speed.empty()},
          {"--data-parallel", !arguments.data_parallel.empty()},
          {"--bucket-size", !arguments.bucket_size.empty()},
          {"--data-group", !arguments.data_groups.empty()},
          {"--slow-rank", !arguments.slow_ranks.empty()}},
         "needs a trace. Give --trace, or drop it");
  if (arguments.collective.empty())
    throw InputError("--collective is required, or --trace. Add --help to see the usage");
}

std::vector<std::string> traces_among_files(const Arguments& arguments) {
  std::vector<std::string> traces;
  std::ranges::copy_if(arguments.files, std::back_inserter(traces), [&](const std::string& path) {
    return arguments.format.empty() ? is_trace(path) : is_trace_format(arguments.format);
  });
  return traces;
}

SourcedTrace trace_from(std::span<const std::string> paths, const Arguments& arguments,
                        Warnings& warnings) {
  std::optional<Progress> progress;
  return read_sourced_trace(paths, arguments.format, warnings,
                            [&](std::size_t /*done*/, std::size_t all) {
                              if (!progress) progress.emplace("Reading", all);
                              progress->advance();
                            });
}

Trace noted_trace_from(std::span<const std::string> paths, const Arguments& arguments,
                       Warnings& warnings) {
  Trace trace = trace_from(paths, arguments, warnings).trace;
  for (const std::string& note : trace.notes) warn_once(warnings, note);
  return trace;
}

Step step_to_judge(std::span<const std::string> paths, const Arguments& arguments,
                   const Setup& setup, Batch& batch, Warnings& warnings) {
  const SourcedTrace read = trace_from(paths, arguments, warnings);
  for (const std::string& note : read.trace.notes) warn_once(warnings, note);
  Step step = simulate_step(read.trace, setup, profile_from(arguments, setup.topology, warnings),
                            {}, warnings);
  Run stated;
  stated.where.file = read.trace.programs.front().file;
  stated.device = read.device;
  if (auto mismatch = mismatch_of(stated, setup)) batch.mismatches.push_back(std::move(*mismatch));
  return step;
}

StepOptions step_options_from(const Arguments& arguments) {
  StepOptions options{.measured_transit = arguments.measured_transit};
  WhatIf& what_if = options.what_if;
  if (!arguments.compute_speed.empty())
    what_if.compute_speed = parse_speed_factor(arguments.compute_speed, "--compute-speed");
  if (!arguments.data_parallel.empty())
    what_if.data_parallel =
        parse_count(arguments.data_parallel, "--data-parallel", 1, most_trace_ranks);
  if (!arguments.bucket_size.empty()) {
    what_if.bucket_size = parse_size(arguments.bucket_size);
    if (what_if.bucket_size == 0) throw InputError("a bucket cannot be empty. Raise --bucket-size");
  }
  what_if.data_groups = arguments.data_groups;
  if (!what_if.data_groups.empty() && !what_if.changes_calls())
    throw InputError(
        "--data-group goes with --data-parallel or --bucket-size. Add one, or drop it");
  for (const std::string& assignment : arguments.slow_ranks) add_slow_rank(assignment, what_if);
  return options;
}

Trace changed_trace_from(const Arguments& arguments, Warnings& warnings) {
  const WhatIf what_if = step_options_from(arguments).what_if;
  Trace trace = noted_trace_from(arguments.traces, arguments, warnings);
  if (what_if.changes_anything()) trace = changed_by(std::move(trace), what_if, warnings);
  validate_trace(trace);
  return trace;
}

void check_flags_suit_traces(const Arguments& arguments) {
  if (arguments.collective.empty() && arguments.data_type.empty()) return;
  throw InputError("{} is for benchmarks, and a trace states its own calls. Drop it",
                   arguments.collective.empty() ? "--dtype" : "--collective");
}

Batch batch_from(const Arguments& arguments, const Setup& setup, FailedRuns failed,
                 Warnings& warnings) {
  std::vector<std::string> traces = traces_among_files(arguments);
  std::vector<std::string> others = arguments.files;
  std::erase_if(others,
                [&](const std::string& path) { return std::ranges::count(traces, path) > 0; });
  for (const std::string& path : traces) {
    if (std::error_code absent;
        arguments.format.empty() && std::filesystem::is_directory(path, absent))
      std::ranges::move(nccl_tests_logs_in(path), std::back_inserter(others));
  }
  if (others.empty()) check_flags_suit_traces(arguments);
  // Each replay is a job of its own, and states its settings beside its calls' transit.
  const auto replays =
      std::ranges::stable_partition(traces, std::not_fn(traces::is_replayed_trace));
  std::vector<Run> runs = read_runs(others, arguments.format, warnings);
  std::ranges::move(read_runs(replays, replay::result_format, warnings), std::back_inserter(runs));
  const auto transits = std::ranges::stable_partition(runs, [](const Run& run) {
    return !run.is_kernel_time || !traces::is_replayed_trace(run.where.file);
  });
  std::vector<Run> kept = without_tiny_transits({transits.begin(), transits.end()});
  runs.erase(transits.begin(), transits.end());
  std::ranges::move(kept, std::back_inserter(runs));
  traces.erase(replays.begin(), replays.end());
  Batch batch = place_batch(std::move(runs), setup, failed, warnings);
  if (traces.empty()) return batch;
  const Step step = step_to_judge(traces, arguments, setup, batch, warnings);
  add_series(series_of_transit(step, compare_transit(step, warnings), setup, warnings), batch);
  return batch;
}

std::vector<RunFailure> failed_replays_among(std::span<const std::string> paths) {
  std::vector<std::string> replays = files_of_trace(paths, "");
  std::erase_if(replays, std::not_fn(traces::is_replayed_trace));
  Warnings said_on_reading;
  return failures_of(read_runs(replays, replay::result_format, said_on_reading));
}

void require_rows(const Batch& batch, const Arguments& arguments, Warnings& warnings) {
  if (!batch.mismatches.empty()) warnings.insert(warnings.begin(), device_notice(batch));
  batch.require_series();
  if (!arguments.csv && !arguments.json) return;
  for (const RunFailure& failure : batch.failures)
    warnings.push_back(failure.where.prefix(describe(failure)));
  for (const LeftOutRun& run : batch.left_out)
    warnings.push_back(run.where.prefix(run.reason) + ". This run is left out");
}

}  // namespace collsim::cli
