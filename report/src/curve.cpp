#include "curve.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include <fmt/core.h>

#include "collsim/report/report.hpp"

namespace collsim {

std::string draw_curve(std::span<const CurvePoint> points) {
  constexpr int width = 82;
  constexpr int height = 13;
  constexpr int margin = 9;
  std::set<Bytes> sizes;
  Rate top;
  for (const CurvePoint& point : points) {
    sizes.insert(point.size);
    top = std::max({top, point.measured, point.predicted});
  }
  if (sizes.size() < 3 || top == Rate{}) return "";
  const auto octaves = [&](Bytes size) {
    return std::log2(static_cast<double>(size) / static_cast<double>(*sizes.begin()));
  };
  const auto column_of = [&](Bytes size) {
    return std::lround((width - 1) * octaves(size) / octaves(*sizes.rbegin()));
  };

  std::vector<std::string> rows(height, std::string(width, ' '));
  const auto mark = [&](Bytes size, Rate rate, char symbol) {
    char& spot = rows[std::lround((height - 1) * rate.GBps() / top.GBps())][column_of(size)];
    spot = spot == ' ' || spot == symbol ? symbol : '*';
  };
  for (const CurvePoint& point : points) {
    mark(point.size, point.measured, 'o');
    mark(point.size, point.predicted, '+');
  }

  std::string text =
      fmt::format("{:{}}  bus bandwidth, GB/s:  o measured  + predicted  * both\n", "", margin);
  for (int row = height - 1; row >= 0; --row) {
    const std::string label = row % 3 == 0 ? format_figure(top.GBps() * row / (height - 1)) : "";
    rows[row].erase(rows[row].find_last_not_of(' ') + 1);
    text += fmt::format("{:>{}} |{}\n", label, margin, rows[row]);
  }
  std::string axis(width, '-');
  std::string labels;
  for (const Bytes size : sizes) {
    const long column = column_of(size);
    if (!labels.empty() && column < std::ssize(labels) + 4) continue;
    axis[column] = '\'';
    labels.resize(column, ' ');
    labels += format_size(size);
  }
  return text + fmt::format("{0:{1}} +{2}\n{0:{1}}  {3}\n", "", margin, axis, labels);
}

}  // namespace collsim
