#include <algorithm>

#include <fmt/format.h>

#include "collsim/core/statistics.hpp"
#include "collsim/core/text.hpp"
#include "step_reports.hpp"

namespace collsim {
namespace {

const std::string& group_of_point(const Step& step, const TransitPoint& point) {
  return step.trace->groups[step.comms[point.made->comms].group].name;
}

Table transit_table(std::string_view key, const Step& step, std::span<const TransitPoint> points) {
  Table table{key,
              {{"collective"},
               {"ranks"},
               {"size_bytes"},
               {"measured_us"},
               {"predicted_us"},
               {"deviation"},
               {"error"},
               {"judges"},
               {"predicted_call_us"},
               {"measured_wait_us"},
               {"unexplained_wait_us"},
               {"group"},
               {"name"},
               {"algorithm"},
               {"protocol"},
               {"left_out"}}};
  for (const TransitPoint& point : points) {
    const StepCall& made = *point.made;
    const bool counts = point.left_out.empty();
    table.rows.push_back(
        {name_of(*made.call), point.ranks, size_cell(*made.call), in_microseconds(point.measured),
         in_microseconds(point.predicted), counts ? Cell(point.deviation()) : Cell(),
         counts ? Cell(point.error()) : Cell(),
         std::string(point.is_link_time ? "link time" : "transit"), in_microseconds(made.transit),
         in_microseconds(point.measured_wait), microseconds_cell(point.unexplained_wait),
         group_of_point(step, point), step.operation(made.call->parts.front()).name,
         made.price->algorithm, made.price->protocol,
         counts ? Cell() : Cell(std::string(point.left_out))});
  }
  return table;
}

/// The medians of the calls of each group, collective and size.
std::string transit_by_kind(const Step& step, std::span<const TransitPoint> points) {
  std::map<std::tuple<std::string, Collective, Bytes>, std::vector<const TransitPoint*>> kinds;
  for (const TransitPoint& point : points) {
    const TraceCall& call = *point.made->call;
    kinds[{group_of_point(step, point), call.collective, *call.size}].push_back(&point);
  }
  const bool of_links = std::ranges::any_of(points, &TransitPoint::is_link_time);
  Table table{"",
              {{"", "collective"},
               {"", "group"},
               {"", "ranks"},
               {"", "size", Style::size},
               {"", "calls"},
               {"", "measured, us"},
               {"", "predicted, us"},
               {"", "off by", Style::signed_percent},
               {"", of_links ? "whole call" : ""},
               {"", of_links ? "unexplained wait" : ""},
               {"", of_links ? "" : "measured wait"},
               {"", "algorithm"}}};
  for (const auto& kind : kinds) {
    const std::vector<const TransitPoint*>& alike = kind.second;
    const auto middle = [&](auto time_of) {
      std::vector<double> times;
      times.reserve(alike.size());
      for (const TransitPoint* point : alike)
        times.push_back(in_microseconds(std::invoke(time_of, *point)));
      return median(std::move(times));
    };
    const StepCall& first = *alike.front()->made;
    const double measured = middle(&TransitPoint::measured);
    const double predicted = middle(&TransitPoint::predicted);
    table.rows.push_back({name_of(*first.call), std::get<0>(kind.first), alike.front()->ranks,
                          *first.call->size, std::ssize(alike), measured, predicted,
                          predicted / measured - 1,
                          middle([](const TransitPoint& point) { return point.made->transit; }),
                          middle([](const TransitPoint& point) {
                            return point.unexplained_wait.value_or(Seconds());
                          }),
                          middle(&TransitPoint::measured_wait), first.price->algorithm});
  }
  const std::string_view meaning =
      of_links ? "Link time is judged. The rest of what was measured, past the whole predicted "
                 "call, is unexplained wait: probably late peers."
               : "Transit is judged: the shortest duration among a call's members. What the others "
                 "took beyond it is wait.";
  return fmt::format("{}\n{}\n", wrap(meaning, 0), to_text(table));
}

std::string what_is_left_out(std::span<const TransitPoint> points) {
  if (points.empty()) return "";
  std::map<std::string_view, int> counts;
  for (const TransitPoint& point : points) ++counts[point.left_out];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [reason, count] : counts)
    parts.push_back(fmt::format("{} ({})", counted(count, "call"), reason));
  return fmt::format("Left out of the score: {}\n", fmt::join(parts, ", "));
}

}  // namespace

Report report_transit(const Step& step, const TransitComparison& comparison) {
  const double middle = comparison.error_quantile(0.5);
  const double p90 = comparison.error_quantile(0.9);
  return {
      fmt::format("{}{}{} on {}: median error {}, 90th percentile {}\n",
                  transit_by_kind(step, comparison.points), what_is_left_out(comparison.left_out),
                  counted(std::ssize(comparison.points), "call"), printable(step.topology),
                  format_percent(middle), format_percent(p90)),
      {{"median_error", middle}, {"p90_error", p90}},
      {transit_table("points", step, comparison.points),
       transit_table("left_out", step, comparison.left_out)}};
}

}  // namespace collsim
