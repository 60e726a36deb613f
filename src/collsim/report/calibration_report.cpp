#include <algorithm>

#include <fmt/format.h>

#include "collsim/core/text.hpp"
#include "collsim/report/reports.hpp"

namespace collsim {
namespace {

std::string describe(const Suggestion& next) {
  return fmt::format("{} of {} on {}, which is uncertain by {} and would settle {}",
                     name_of(next.collective), format_size(next.size), counted(next.nodes, "node"),
                     format_percent(next.doubt), printable(next.parameter));
}

}  // namespace

Report report_calibration(const Calibration& calibration, const std::string& path) {
  Table all{"parameters",
            {{"name", "parameter"},
             {"value", "value"},
             {"unit", "unit"},
             {"uncertainty", "+/-", Style::percent},
             {"prior", "before"},
             {"determined"},
             {"meaning", "meaning"}}};
  Table determined = all;
  std::vector<std::string> undetermined;
  auto parameters = calibration.parameters;
  std::ranges::sort(parameters, {}, &FittedParameter::key);
  for (const FittedParameter& parameter : parameters) {
    const ParameterSpec& spec = spec_of(parameter.key);
    all.rows.push_back(
        {parameter.key, parameter.value,
         std::string(spec.unit == Unit::fraction ? "fraction" : symbol_of(spec.unit)),
         parameter.uncertainty, parameter.prior.value, parameter.is_determined(),
         std::string(spec.meaning)});
    parameter.is_determined() ? determined.rows.push_back(all.rows.back())
                              : undetermined.push_back(printable(parameter.key));
  }
  const auto held_out = calibration.holdout_median_error;
  std::string text = fmt::format(
      "Fitted {}: median error {}, and {}. Wrote {}\n", counted(calibration.points, "point"),
      format_percent(calibration.median_error),
      held_out ? format_percent(*held_out) + " on sizes held out" : "too few sizes to hold any out",
      printable(path));
  if (!determined.rows.empty()) text += "\n" + to_text(determined);
  if (!undetermined.empty())
    text +=
        "\n" + wrap(fmt::format("The data could not determine, or not apart from each other: {}",
                                fmt::join(undetermined, ", ")),
                    0);
  if (calibration.next) text += "\n" + wrap("Measure next: " + describe(*calibration.next), 0);
  return {text,
          {{"profile", path},
           {"points", calibration.points},
           {"median_error", calibration.median_error},
           {"holdout_median_error", held_out ? Cell(*held_out) : Cell()},
           {"next_measurement", calibration.next ? Cell(describe(*calibration.next)) : Cell()}},
          {all}};
}

}  // namespace collsim
