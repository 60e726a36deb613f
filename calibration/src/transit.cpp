#include "collsim/calibration/transit.hpp"

#include <algorithm>
#include <set>

#include "collsim/core/statistics.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

/// Below this, a call in a real step is all launch and skew, even on the rank that arrives last.
constexpr Bytes smallest_scored = 64 * KiB;

TransitPoint transit_point(const Step& step, const StepCall& made) {
  const TraceCall& call = *made.call;
  TransitPoint point{&made, static_cast<int>(step.comms[made.comms].members.front().size()),
                     *call.measured_transit, made.transit};
  std::vector<Seconds> durations;
  for (const CallPart& part : call.parts) {
    const Operation& operation = step.operation(part);
    point.is_link_time |= operation.communication.transit.has_value();
    if (operation.duration) durations.push_back(*operation.duration);
  }
  if (point.is_link_time) point.predicted = made.price->link_time;
  if (!durations.empty()) {
    const auto [shortest, longest] = std::ranges::minmax(durations);
    point.measured_wait = longest - shortest;
    if (point.is_link_time) point.unexplained_wait = std::max(Seconds(), shortest - made.transit);
  }
  if (point.ranks == 1) {
    point.left_out = "one rank";
  } else if (!call.size && call.kind != OperationKind::barrier) {
    point.left_out = "no size";
  } else if (call.size.value_or(0) < smallest_scored || point.measured <= Seconds()) {
    point.left_out = "tiny";
  }
  return point;
}

std::int64_t count_with_absent_members(const Step& step, const TransitComparison& comparison) {
  return std::ranges::count_if(comparison.points, [&](const TransitPoint& point) {
    return !point.is_link_time &&
           std::ranges::any_of(step.comms[point.made->comms].members.front(),
                               [&](int rank) { return step.alike_of[rank] < 0; });
  });
}

void warn_of_absent_members(const Step& step, const TransitComparison& comparison,
                            Warnings& warnings) {
  const std::int64_t partial = count_with_absent_members(step, comparison);
  if (partial == 0) return;
  warn_once(warnings, fmt::format("for {} not every member was recorded, so the measured time may "
                                  "include waiting. Add the other ranks' files",
                                  counted(partial, "call")));
}

}  // namespace

double TransitComparison::error_quantile(double share) const {
  std::vector<double> errors(points.size());
  std::ranges::transform(points, errors.begin(), &TransitPoint::error);
  return quantile(std::move(errors), share);
}

TransitComparison compare_transit(const Step& step, Warnings& warnings) {
  std::vector<TransitPoint> all;
  for (const StepCall& made : step.calls) {
    if (made.call->measured_transit) all.push_back(transit_point(step, made));
  }
  std::ranges::stable_sort(all, {}, [](const TransitPoint& point) { return point.made->start; });
  const bool has_large =
      std::ranges::any_of(all, [](const TransitPoint& point) { return point.left_out.empty(); });
  TransitComparison comparison;
  for (TransitPoint& point : all) {
    if (!has_large && point.left_out == "tiny" && point.made->call->size > 0 &&
        point.measured > Seconds()) {
      warn_once(warnings, "every call is tiny, so the score is mostly of launch and skew");
      point.left_out = {};
    }
    (point.left_out.empty() ? comparison.points : comparison.left_out).push_back(point);
  }
  if (comparison.points.empty()) {
    throw InputError(
        "{}: no call has a size, a time and a second rank, so there is nothing to judge. Give a "
        "trace with times, or run `collsim simulate {}`",
        step.trace->programs.front().file, flag::trace);
  }
  warn_of_absent_members(step, comparison, warnings);
  return comparison;
}

std::vector<Series> series_of_transit(const Step& step, const TransitComparison& comparison,
                                      Setup setup, Warnings& warnings) {
  using Kind = std::tuple<Collective, int, int, DataType>;
  std::map<Kind, std::map<Bytes, std::vector<double>>> times;
  for (const TransitPoint& point : comparison.points) {
    const StepCall& made = *point.made;
    std::set<int> nodes;
    for (const int rank : step.comms[made.comms].members.front()) nodes.insert(step.node_of[rank]);
    const auto count = static_cast<int>(nodes.size());
    if (point.ranks % count != 0) {
      warn_once(warnings, "calls whose ranks fill their nodes unevenly are left out");
      continue;
    }
    // Nothing measured what a call takes beside its link time, so that part stays as predicted.
    const Seconds rest = point.is_link_time ? made.price->time - made.price->link_time : Seconds();
    times[{made.call->collective, count, point.ranks / count, made.call->data_type}]
         [*made.call->size]
             .push_back((point.measured + rest).count());
  }
  if (times.empty()) throw InputError("no call of the trace can be fitted. Measure a benchmark");
  const Location where{step.trace->programs.front().file};
  std::vector<Run> runs;
  for (const auto& [kind, by_size] : times) {
    const auto [collective, nodes, width, data_type] = kind;
    Run& run = runs.emplace_back(Run{.where = where,
                                     .collective = collective,
                                     .nodes = nodes,
                                     .gpus_per_node = width,
                                     .library = step.library,
                                     .data_type = data_type,
                                     .is_kernel_time = true});
    for (const auto& [size, all] : by_size) run.samples.push_back({size, Seconds(median(all))});
  }
  // The flags' nodes are the whole job's, and a run's those of its communicator.
  setup.nodes = setup.gpus_per_node = 0;
  setup.collective.reset();
  std::vector<Series> series = place_runs(std::move(runs), setup, warnings);
  if (count_with_absent_members(step, comparison) == 0) return series;
  for (Series& one : series) {
    one.contradiction =
        "not every member of its calls was recorded, so their times may be waiting. Add the other "
        "ranks' files";
  }
  return series;
}

}  // namespace collsim
