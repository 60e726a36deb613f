#include "collsim/calibration/compare.hpp"

#include <algorithm>

#include "collsim/core/parallel.hpp"
#include "collsim/core/statistics.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

/// Whether the measurement beats every algorithm of the library, on flawless links and parts.
bool beats_the_hardware(const Point& point) {
  constexpr double rounding = 1.02;
  const Explanation best =
      point.series->simulator->explain(point.series->call(point.sample), flawless_profile());
  return !best.alternatives.empty() &&
         point.sample.time * rounding < best.alternatives.front().device_time;
}

void warn_of_contradictions(std::span<const Point> points, Warnings& warnings) {
  const Series& series = *points.front().series;
  const std::string topology = quote(series.system.topology.name);
  const auto rate = [&](const Point& point, Seconds time) {
    return format_rate(
        bus_bandwidth(series.collective, series.simulator->ranks(), point.sample.size, time));
  };
  if (const auto first = std::ranges::find_if(points, &Point::is_impossible);
      first != points.end()) {
    warn_once(
        warnings,
        series.where(first->sample)
            .prefix(fmt::format(
                "{} cannot produce {} of {}: {} of bus bandwidth at {} is more than its links "
                "carry. Check --topology, --nodes and --gpus-per-node",
                topology, counted(std::ranges::count_if(points, &Point::is_impossible), "row"),
                series.title(), rate(*first, first->sample.time),
                format_size(first->sample.size))));
  }
  const Point& largest =
      *std::ranges::max_element(points, {}, [](const Point& point) { return point.sample.size; });
  if (largest.sample.size >= MiB &&
      largest.sample.time > std::max(2 * largest.prediction.time, largest.range.high)) {
    warn_once(warnings,
              series.where(largest.sample)
                  .prefix(fmt::format("{} reached {} of bus bandwidth at {}, far below the {} that "
                                      "{} should give. `collsim diagnose` looks for the cause",
                                      series.title(), rate(largest, largest.sample.time),
                                      format_size(largest.sample.size),
                                      rate(largest, largest.prediction.time), topology)));
  }
}

}  // namespace

double Comparison::error_quantile(double share) const {
  std::vector<double> errors(points.size());
  std::ranges::transform(points, errors.begin(), &Point::error);
  return quantile(std::move(errors), share);
}

double Comparison::share_in_range() const {
  return static_cast<double>(std::ranges::count_if(points, &Point::is_in_range)) /
         static_cast<double>(points.size());
}

Comparison compare(std::span<const Series> series, const Profile& profile, Warnings& warnings) {
  std::vector<Point> points;
  for (const Series& one : series) {
    for (const Sample& sample : one.run.samples) points.push_back({&one, sample});
  }
  const RangeFinder ranges(profile);
  parallel_for(points.size(), [&](std::size_t i) {
    Point& point = points[i];
    const Simulator& simulator = *point.series->simulator;
    const PlannedCall call =
        simulator.prepare(point.series->call(point.sample), point.series->timing());
    point.prediction = simulator.predict(call, profile);
    point.range = ranges.around(simulator, call, point.prediction.time);
    point.is_impossible = point.sample.time < point.prediction.time && beats_the_hardware(point);
  });
  std::size_t first = 0;
  for (const Series& one : series) {
    warn_of_contradictions(std::span(points).subspan(first, one.run.samples.size()), warnings);
    first += one.run.samples.size();
  }
  return {std::move(points)};
}

}  // namespace collsim
