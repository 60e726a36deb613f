#include "collsim/calibration/diagnosis/health.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"

namespace collsim {
namespace {

/// A range ends at 1.645 standard deviations, so this many half-widths are about four.
constexpr double far_out = 2.5;

std::string shortfall(const Point& point) {
  const Series& series = *point.series;
  const auto rate = [&](Seconds time) { return point.bus_bandwidth(time).GBps(); };
  return fmt::format(
      "{} reaches {:.3g} GB/s of bus bandwidth at {}, where {:.3g} to {:.3g} is expected",
      series.title(), rate(point.sample.time), format_size(point.sample.size),
      rate(point.range.high), rate(point.range.low));
}

/// Whether a slower link would have shown in this point.
bool tests_bandwidth(const Point& point) {
  return point.sample.size >= MiB && point.prediction.bottleneck != "launch" &&
         point.prediction.bottleneck != "latency";
}

}  // namespace

std::size_t count_largest(std::span<const Point* const> points) {
  const auto near_the_top = std::ranges::count_if(points, [&](const Point* point) {
    return 4 * point->sample.size >= points.back()->sample.size;
  });
  return std::min<std::size_t>(near_the_top, 3);
}

bool is_far_out(const Point& point) {
  return std::log(point.sample.time / point.prediction.time) >
         far_out * std::log(point.range.high / point.prediction.time);
}

Health judge_health(const Comparison& comparison) {
  const std::vector<Point>& points = comparison.points;
  if (std::ranges::any_of(points, &Point::is_impossible)) {
    return {std::nullopt,
            "some rows are faster than this topology's links, so they come from another system. "
            "Correct its flags"};
  }
  const auto groups = comparison.by_series();
  for (const auto& group : groups) {
    const auto largest = std::span(group).last(count_largest(group));
    const auto slow =
        std::ranges::count_if(largest, [](const Point* point) { return is_far_out(*point); });
    if (group.back()->sample.size >= MiB && 2 * slow > std::ssize(largest))
      return {false, shortfall(*group.back())};
  }
  constexpr std::ptrdiff_t fewest_rows = 3;
  for (const auto& group : groups) {
    // Latencies differ between healthy sites by up to a factor of two.
    const auto slow = std::ranges::count_if(group, [](const Point* point) {
      return is_far_out(*point) && point->sample.time > 2 * point->range.high;
    });
    if (slow >= fewest_rows && 4 * slow >= std::ssize(group)) {
      return {
          false,
          fmt::format("{} of {} of {} take over twice as long as the slowest healthy cluster would",
                      slow, counted(std::ssize(group), "row"), group.front()->series->title())};
    }
  }
  if (std::ssize(points) < fewest_rows &&
      (points.size() == 1 || std::ranges::all_of(points, tests_bandwidth))) {
    return {
        std::nullopt,
        fmt::format(
            "{} cannot show both latency and bandwidth. Measure a sweep, such as -b 8 -e 8G -f 2",
            points.size() == 1 ? "a single point" : "two large sizes")};
  }
  if (std::ranges::none_of(points, tests_bandwidth)) {
    return {std::nullopt, "no size is large enough to load the links. Measure up to 1 GiB or more"};
  }
  const auto above = std::ranges::count_if(
      points, [](const Point& point) { return point.sample.time > point.range.high; });
  return {true, fmt::format("the largest sizes run as fast as expected, and {} of {} are within "
                            "their ranges or faster",
                            std::ssize(points) - above, counted(std::ssize(points), "row"))};
}

}  // namespace collsim
