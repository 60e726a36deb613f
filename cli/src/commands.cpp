#include "commands.hpp"

#include <algorithm>
#include <filesystem>

#include "collsim/report/batch_report.hpp"
#include "collsim/report/html/figures.hpp"
#include "collsim/report/reports.hpp"
#include "inputs.hpp"
#include "trace_inputs.hpp"

namespace collsim::cli {
namespace {

Outcome compare_checked_trace(const Arguments& arguments, Warnings& warnings) {
  check_flags_suit_traces(arguments);
  const std::vector<RunFailure> failures = failed_replays_among(arguments.files);
  for (const RunFailure& failure : failures) {
    if (failure.kind != FailureKind::wrong_data) continue;
    throw InputError("{}. Its times cannot be scored: replay it again",
                     failure.where.prefix(describe(failure)));
  }
  Outcome outcome = compare_trace(arguments, warnings);
  if (!failures.empty())
    outcome.report.text.insert(0, "The replay failed:\n" + lines_of_failures(failures) + "\n");
  outcome.report.tables.push_back(table_of_failures(failures));
  return outcome;
}

}  // namespace

Outcome simulate(const Arguments& arguments, Warnings& warnings) {
  check_flags_suit_workload(arguments);
  if (arguments.sensitivity) return sensitivity(arguments, warnings);
  if (!arguments.traces.empty()) return simulate_trace(arguments, warnings);
  const Setup setup = setup_from(arguments, warnings);
  const std::vector<Call> calls = calls_from(arguments, setup);
  const Profile profile = profile_from(arguments, setup.topology, warnings);
  Outcome outcome{
      report_simulation(Simulator(setup.system(), warnings), calls, profile, arguments.explain)};
  if (!arguments.html.empty())
    outcome.figures =
        load_figures(Simulator(setup.system(), warnings)
                         .link_loads(*std::ranges::max_element(calls, {}, &Call::size), profile));
  return outcome;
}

Outcome compare(const Arguments& arguments, Warnings& warnings) {
  if (!traces_among_files(arguments).empty()) return compare_checked_trace(arguments, warnings);
  const Setup setup = setup_from(arguments, warnings);
  const Batch batch = batch_from(arguments, setup, FailedRuns::kept_without_wrong_rows, warnings);
  require_rows(batch, arguments, warnings);
  const Comparison comparison =
      compare(batch.series, profile_from(arguments, setup.topology, warnings));
  warn_of_impossible_rows(comparison, warnings);
  warn_of_slow_runs(comparison, warnings);
  return {
      with_notices(batch, "Only rows with right data are scored", report_comparison(comparison)),
      true,
      {series_figure(comparison)}};
}

Outcome diagnose(const Arguments& arguments, Warnings& warnings) {
  const Setup setup = setup_from(arguments, warnings);
  const Batch batch = batch_from(arguments, setup, FailedRuns::left_out, warnings);
  // A failure or a mode that is not modelled is an answer. Flags that fit no run are bad usage.
  if (batch.failures.empty() && std::ranges::all_of(batch.left_out, &LeftOutRun::is_refused))
    batch.require_series();
  const Profile profile = profile_from(arguments, setup.topology, warnings);
  const Diagnosis diagnosis = diagnose(batch, profile, warnings);
  Outcome outcome{report_diagnosis(diagnosis, batch), diagnosis.health.healthy.value_or(true)};
  if (!arguments.html.empty() && !batch.series.empty())
    outcome.figures = comparison_figures(batch.series, profile);
  return outcome;
}

Outcome diff(const Arguments& arguments, Warnings& warnings) {
  const std::vector<std::string>& paths = arguments.files;
  if (paths.size() > 2) throw InputError("diff takes one file or folder, or two: OLD [NEW]");
  std::optional<double> tolerance;
  if (!arguments.tolerance.empty()) tolerance = parse_tolerance(arguments.tolerance);
  const auto read = [&](const std::string& path) {
    std::vector<Run> runs = read_runs({&path, 1}, arguments.format, warnings);
    if (!arguments.collective.empty())
      apply_collective(collective_names().parse(arguments.collective), runs, warnings);
    for (Run& run : runs) {
      if (run.collective && run.least_ranks > 0 && run.least_ranks == run.most_ranks)
        located(run.where, [&] { convert_samples(run, *run.collective, run.least_ranks); });
    }
    return runs;
  };
  const auto folder = [](const std::string& path) {
    std::error_code absent;
    return std::filesystem::is_directory(path, absent) ? path : "";
  };
  const std::vector<Run> first = read(paths[0]);
  const Difference difference = paths.size() == 2
                                    ? diff_runs(first, read(paths[1]), tolerance, warnings,
                                                folder(paths[0]), folder(paths[1]))
                                    : diff_versions(first, tolerance, warnings);
  Outcome outcome{report_changes(difference), difference.holds()};
  if (arguments.csv && !(difference.old_failures.empty() && difference.new_failures.empty()))
    warnings.emplace_back(lines_of(outcome.report.text).front());
  return outcome;
}

void declare_predictions(CLI::App& app, Arguments& given) {
  Options(app, given, simulate, "simulate", "Predict a collective's time, or a whole step's",
          "simulate --topology dgx-h100 --nodes 4 --collective all_reduce -b 8 -e 8G -f 4")
      .calls()
      .flag("--explain", given.explain, "Say what was picked and why, and where the time goes")
      .flag("--sensitivity", given.sensitivity,
            "Say what doubling each kind of link, or halving each latency, would buy")
      .tables()
      .step()
      .system();
  Options(app, given, compare, "compare",
          "Set predicted beside measured time, for benchmarks or a trace",
          "compare all_reduce.log --topology dgx-a100")
      .measurements()
      .tables()
      .system();
  Options(app, given, diagnose, "diagnose",
          "Say whether a cluster runs as it should, and if not, why",
          "diagnose all_reduce.log --topology dgx-a100")
      .measurements()
      .tables()
      .system();
  Options(app, given, diff, "diff",
          "Find regressions from one run to another, or between the library versions in one file",
          "diff old.log new.log --tolerance 3%")
      .value("--tolerance", "PERCENT", given.tolerance,
             "The slowdown allowed (5%, and 15% for MSCCL++'s latency rows)")
      .measurements()
      .tables();
}

}  // namespace collsim::cli
