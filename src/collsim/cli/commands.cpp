#include "collsim/cli/commands.hpp"

#include <algorithm>

#include "collsim/cli/inputs.hpp"
#include "collsim/cli/trace_inputs.hpp"
#include "collsim/report/html/figures.hpp"
#include "collsim/report/reports.hpp"

namespace collsim::cli {

Outcome simulate(const Arguments& arguments, Warnings& warnings) {
  check_flags_suit_workload(arguments);
  if (arguments.sensitivity) return sensitivity(arguments, warnings);
  if (!arguments.traces.empty()) return simulate_trace(arguments, warnings);
  const Setup setup = setup_from(arguments, warnings);
  const std::vector<Call> calls = calls_from(arguments, setup);
  const Profile profile = profile_from(arguments, setup.topology, warnings);
  Outcome outcome{
      report_simulation(Simulator(setup.system(), warnings), calls, profile, arguments.explain)};
  if (!arguments.html.empty()) outcome.figures = load_figures(setup.system(), calls, profile);
  return outcome;
}

Outcome compare(const Arguments& arguments, Warnings& warnings) {
  if (!traces_among_files(arguments).empty()) return compare_trace(arguments, warnings);
  const Setup setup = setup_from(arguments, warnings);
  const auto series = series_from(arguments, setup, warnings);
  const Comparison comparison = compare(series, profile_from(arguments, setup.topology, warnings));
  warn_of_impossible_rows(comparison, warnings);
  warn_of_slow_runs(comparison, warnings);
  return {report_comparison(comparison), true, {series_figure(comparison)}};
}

Outcome diagnose(const Arguments& arguments, Warnings& warnings) {
  const Setup setup = setup_from(arguments, warnings);
  const auto series = series_from(arguments, setup, warnings);
  const Profile profile = profile_from(arguments, setup.topology, warnings);
  const Diagnosis diagnosis = diagnose(series, profile, warnings);
  Outcome outcome{report_diagnosis(diagnosis), diagnosis.health.healthy.value_or(true)};
  if (!arguments.html.empty()) outcome.figures = comparison_figures(series, profile);
  return outcome;
}

Outcome diff(const Arguments& arguments, Warnings& warnings) {
  if (arguments.files.size() > 2) throw InputError("diff takes one file or two: OLD [NEW]");
  std::optional<double> tolerance;
  if (!arguments.tolerance.empty()) tolerance = parse_tolerance(arguments.tolerance);
  const auto read = [&](std::size_t index) {
    std::vector<Run> runs = read_runs({&arguments.files[index], 1}, arguments.format, warnings);
    for (Run& run : runs) {
      if (!arguments.collective.empty())
        run.collective = located(run.where, [&] {
          return collective_of(run, collective_names().parse(arguments.collective));
        });
    }
    return runs;
  };
  const std::vector<Run> first = read(0);
  const std::vector<Change> changes = arguments.files.size() == 2
                                          ? diff_runs(first, read(1), tolerance, warnings)
                                          : diff_versions(first, tolerance, warnings);
  return {report_changes(changes), std::ranges::none_of(changes, &Change::regressed)};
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
