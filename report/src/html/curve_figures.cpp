#include "collsim/report/html/figures.hpp"
#include "collsim/report/reports.hpp"

namespace collsim {

Table series_figure(const Comparison& comparison) {
  Table table{"series", {{"title"}, {"file"}, {"topology"}, {"points"}}};
  const Series* last = nullptr;
  for (const Point& point : comparison.points) {
    if (std::exchange(last, point.series) == point.series) continue;
    table.rows.push_back({last->title(), last->run.where.file, last->system.topology.name,
                          std::ssize(last->run.samples)});
  }
  return table;
}

Figures comparison_figures(std::span<const Series> series, const Profile& profile) {
  const Comparison comparison = compare(series, profile);
  return {report_comparison(comparison).tables.front(), series_figure(comparison)};
}

Figures fit_figures(std::span<const Series> series, const Profile& before, const Profile& after) {
  std::vector<Series> fitted(series.begin(), series.end());
  for (Series& one : fitted) {
    if (after.library == before.library) break;
    one.system.library.library = after.library;
    Warnings said_already;
    one.simulator = std::make_shared<const Simulator>(one.system, said_already);
  }
  Figures figures = comparison_figures(fitted, before.overlaid_with(after));
  Table& points = figures.front();
  points.columns.push_back({"before_us", "before the fit, us"});
  const Comparison unfitted = compare(series, before);
  for (std::size_t row = 0; row < points.rows.size(); ++row)
    points.rows[row].emplace_back(in_microseconds(unfitted.points[row].prediction.time));
  return figures;
}

}  // namespace collsim
