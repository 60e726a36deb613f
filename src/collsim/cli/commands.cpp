#include "collsim/cli/commands.hpp"

#include <algorithm>

#include "collsim/cli/inputs.hpp"
#include "collsim/cli/trace_inputs.hpp"
#include "collsim/report/reports.hpp"
#include "collsim/topology/dot.hpp"
#include "collsim/topology/topology_json.hpp"

namespace collsim::cli {

Outcome simulate(const Arguments& arguments, Warnings& warnings) {
  check_flags_suit_workload(arguments);
  if (!arguments.traces.empty()) return simulate_trace(arguments, warnings);
  const Setup setup = setup_from(arguments, warnings);
  const std::vector<Call> calls = calls_from(arguments, setup);
  const Profile profile = profile_from(arguments, setup.topology, warnings);
  return {
      report_simulation(Simulator(setup.system(), warnings), calls, profile, arguments.explain)};
}

Outcome compare(const Arguments& arguments, Warnings& warnings) {
  if (!traces_among_files(arguments).empty()) return compare_trace(arguments, warnings);
  const Setup setup = setup_from(arguments, warnings);
  const auto series = series_from(arguments, setup, warnings);
  const Comparison comparison = compare(series, profile_from(arguments, setup.topology, warnings));
  warn_of_impossible_rows(comparison, warnings);
  warn_of_slow_runs(comparison, warnings);
  return {report_comparison(comparison)};
}

Outcome calibrate(const Arguments& arguments, Warnings& warnings) {
  check_output_is_no_input(arguments);
  const Setup setup = setup_from(arguments, warnings);
  const auto series = series_from(arguments, setup, warnings);
  const Calibration calibration =
      calibrate(series, profile_from(arguments, setup.topology, warnings), warnings);
  write_file(arguments.output, write_profile(calibration.profile));
  return {report_calibration(calibration, arguments.output)};
}

Outcome diagnose(const Arguments& arguments, Warnings& warnings) {
  const Setup setup = setup_from(arguments, warnings);
  const auto series = series_from(arguments, setup, warnings);
  const Diagnosis diagnosis =
      diagnose(series, profile_from(arguments, setup.topology, warnings), warnings);
  return {report_diagnosis(diagnosis), diagnosis.health.healthy.value_or(true)};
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

Outcome list_topologies(const Arguments& /*arguments*/, Warnings& /*warnings*/) {
  return {report_presets()};
}

Outcome show_topology(const Arguments& arguments, Warnings& warnings) {
  const System system = setup_from(arguments, warnings).system();
  return {report_topology(system)};
}

Outcome import_topology(const Arguments& arguments, Warnings& warnings) {
  check_output_is_no_input(arguments);
  const System system = setup_from(arguments, warnings).system();
  write_file(arguments.output, write_topology_json(system.topology));
  return {report_topology(system)};
}

Outcome export_topology(const Arguments& arguments, Warnings& warnings) {
  static const NameTable<std::string (*)(const Topology&)> writers(
      "format", {{"json", write_topology_json}, {"dot", write_topology_dot}});
  const auto write =
      writers.parse(arguments.export_format.empty() ? "json" : arguments.export_format);
  const std::string text = write(setup_from(arguments, warnings).system().topology);
  if (arguments.output.empty()) return {{text}};
  write_file(arguments.output, text);
  return {};
}

}  // namespace collsim::cli
