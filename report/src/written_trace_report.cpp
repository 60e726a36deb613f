#include <algorithm>

#include "collsim/core/text.hpp"
#include "collsim/traces/chakra_files.hpp"
#include "step_reports.hpp"

namespace collsim {

Report report_conversion(const Trace& trace, std::string_view format, const std::string& path) {
  const bool is_chakra = format == "chakra";
  const std::string written = is_chakra ? path + ".RANK.et" : path;
  Report report{fmt::format("Wrote {} to {} ({})\n", counted(trace.ranks, "rank"),
                            printable(written), format),
                {{"ranks", trace.ranks}},
                {{"written", {{"format"}, {"path"}}, {{std::string(format), written}}}}};
  if (!is_chakra) return report;
  report.fields.push_back({"groups_file", chakra_groups_file(path)});
  report.text +=
      fmt::format("Give ASTRA-sim --workload-configuration={} --comm-group-configuration={}\n",
                  printable(path), printable(chakra_groups_file(path)));
  return report;
}

Report report_generation(const ModelShape& model, const TrainingPlan& plan, const Trace& trace,
                         const std::string& path) {
  Table groups{"groups",
               {{"group", "group"}, {"ranks", "ranks"}, {"communicators", "communicators"}}};
  for (const Group& group : trace.groups) {
    groups.rows.push_back(
        {group.name, std::ssize(group.communicators.front()), std::ssize(group.communicators)});
  }
  Seconds busiest{};
  for (const Program& program : trace.programs) {
    Seconds compute{};
    for (const Operation& operation : program.operations)
      compute += operation.duration.value_or(Seconds());
    busiest = std::max(busiest, compute);
  }
  const double tokens =
      1.0 * plan.data * plan.micro_batches * plan.micro_batch_size * plan.sequence_length;
  const std::string summary = fmt::format(
      "Wrote {}: a step of {:.0f} tokens on {}, for a model of {:.3g} billion parameters. The "
      "busiest stage computes for {}, at {} of {:g} TFLOP/s.",
      path, tokens, counted(trace.ranks, "rank"), model.parameters() / 1e9,
      format_duration(busiest), format_percent(plan.efficiency), plan.peak_flops / 1e12);
  return {wrap(summary, 0) + (groups.rows.empty() ? "" : "\n" + to_text(groups)),
          {{"ranks", trace.ranks},
           {"parameters", model.parameters()},
           {"tokens", tokens},
           {"compute_us", in_microseconds(busiest)}},
          {groups}};
}

}  // namespace collsim
