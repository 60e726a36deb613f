#include "partial_replay_report.hpp"

#include <algorithm>
#include <set>

#include "collsim/core/text.hpp"
#include "replay_report.hpp"

namespace collsim {
namespace {

/// Calls of one group, collective, size and layout. The times are sums over them.
struct CallsOfAKind {
  const StepCall* first;
  int ranks;
  int nodes;
  std::int64_t count = 0;
  Seconds alone{};
  Seconds transit{};
};

/// The costliest first.
std::vector<CallsOfAKind> kinds_of_calls(const Step& step) {
  std::vector<int> nodes;
  for (const AlikeCommunicators& comms : step.comms) {
    std::set<int> distinct;
    for (const int rank : comms.members.front()) distinct.insert(step.node_of[rank]);
    nodes.push_back(static_cast<int>(distinct.size()));
  }
  std::map<std::tuple<int, std::string_view, Bytes, DataType, int, int, bool>, CallsOfAKind> kinds;
  for (const StepCall& made : step.calls) {
    const AlikeCommunicators& comms = step.comms[made.comms];
    const auto ranks = static_cast<int>(comms.members.front().size());
    const TraceCall& call = *made.call;
    const std::tuple key(comms.group, verb_of(step.operation(call.parts.front())),
                         call.size.value_or(0), call.data_type, ranks, nodes[made.comms],
                         made.price->is_measured());
    CallsOfAKind& kind =
        kinds.try_emplace(key, CallsOfAKind{&made, ranks, nodes[made.comms]}).first->second;
    const std::int64_t copies = std::ssize(comms.members);
    kind.count += copies;
    kind.alone += made.price->time * copies;
    kind.transit += made.transit * copies;
  }
  std::vector<CallsOfAKind> listed;
  listed.reserve(kinds.size());
  for (const auto& [key, kind] : kinds) listed.push_back(kind);
  std::ranges::stable_sort(listed, std::greater(),
                           [](const CallsOfAKind& kind) { return kind.transit * kind.ranks; });
  return listed;
}

Table table_of_calls(const Step& step) {
  Table table{"calls",
              {{"group", "group"},
               {"collective", "collective"},
               {"size_bytes", "size", Style::size},
               {"dtype"},
               {"ranks", "ranks"},
               {"nodes", "nodes"},
               {"count", "calls"},
               {"source", "time is"},
               {"alone_us", "alone, us"},
               {"transit_us", "in the step, us"}}};
  for (const CallsOfAKind& kind : kinds_of_calls(step)) {
    const TraceCall& call = *kind.first->call;
    const bool is_barrier = call.kind == OperationKind::barrier;
    table.rows.push_back(
        {step.trace->groups[step.comms[kind.first->comms].group].name,
         std::string(is_barrier ? "barrier" : name_of(call.collective)), call.size.value_or(0),
         std::string(data_type_names().name_of(call.data_type)), kind.ranks, kind.nodes, kind.count,
         std::string(kind.first->price->is_measured() ? "measured" : "predicted"),
         in_microseconds(kind.alone / kind.count), in_microseconds(kind.transit / kind.count)});
  }
  return table;
}

}  // namespace

Report report_partial_replay(const PartialStep& partial, const replay::ReplayResult& measured,
                             const std::string& path) {
  const Step& step = partial.step;
  Report report = report_replay(measured, std::nullopt, path);
  report.tables.insert(report.tables.begin(), table_of_calls(step));
  const std::string error = format_percent(partial.calibration.median_error);
  const std::string parts = fmt::format(
      "{} in calls that were measured on {}, {} in predicted calls{}, and {} outside calls",
      format_duration(partial.measured), measured.job.ranks, format_duration(partial.predicted),
      partial.guesses_network ? ", on a network that was not measured" : "",
      format_duration(std::max(Seconds(), step.total - partial.measured - partial.predicted)));
  const std::string job =
      fmt::format("{} on {}", counted(step.trace->ranks, "rank"), printable(step.topology));
  const std::string total = format_duration(step.total);
  const std::string answer =
      partial.is_reliable() ? fmt::format("A step of {} is estimated at {}: {}.", job, total, parts)
                            : fmt::format(
                                  "A step of {} cannot be estimated: the fitted model is {} off "
                                  "the calls that were measured. Check that {} describes these "
                                  "nodes, and that they are idle. The model's figure is {}: {}.",
                                  job, error, flag::topology, total, parts);
  report.text = fmt::format(
      "{}\n\n{}\nThe profile was fitted to {} on {}, with a median error of {}.\nWrote {}\n",
      answer, to_text(report.tables.front()), counted(partial.calibration.points, "point"),
      replay_title(measured.job), error, printable(path));
  report.fields.insert(report.fields.end(),
                       {{"trace_ranks", step.trace->ranks},
                        {"predicted_step_us", in_microseconds(step.total)},
                        {"measured_calls_us", in_microseconds(partial.measured)},
                        {"predicted_calls_us", in_microseconds(partial.predicted)},
                        {"reliable", partial.is_reliable()},
                        {"median_error", partial.calibration.median_error}});
  return report;
}

}  // namespace collsim
