#include "collsim/cli/commands.hpp"
#include "collsim/cli/inputs.hpp"
#include "collsim/cli/trace_inputs.hpp"
#include "collsim/report/reports.hpp"

namespace collsim::cli {

Outcome calibrate(const Arguments& arguments, Warnings& warnings) {
  check_output_is_no_input(arguments);
  const Setup setup = setup_from(arguments, warnings);
  const auto series = series_from(arguments, setup, warnings);
  const Calibration calibration =
      calibrate(series, profile_from(arguments, setup.topology, warnings), warnings);
  write_file(arguments.output, write_profile(calibration.profile));
  return {report_calibration(calibration, arguments.output)};
}

void declare_calibrate(CLI::App& app, Arguments& given) {
  Options(app, given, calibrate, "calibrate",
          "Fit a profile's physical parameters to benchmarks or a trace",
          "calibrate *.log --topology dgx-a100 -o site.json")
      .value("-o,--output", "PROFILE", given.output, "The profile to write")
      .required()
      .measurements()
      .tables()
      .system();
}

}  // namespace collsim::cli
