#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "collsim/core/text.hpp"
#include "html/figures.hpp"
#include "step_reports.hpp"

namespace collsim {
namespace {

constexpr std::size_t most_lanes = 24;
/// A timeline with more slices is kept as the share of each of `timeline_bins` that they fill.
constexpr std::size_t most_exact_slices = 6000;
constexpr int timeline_bins = 2000;
constexpr std::size_t most_leading_rows = 500;

struct Slice {
  Seconds start;
  Seconds end;
  int call = -1;
  const Operation* operation = nullptr;
};

/// Slices by their lane and kind. Lane -1 is the critical path.
using Tracks = std::map<std::pair<int, std::string_view>, std::vector<Slice>>;

/// The kinds of rank to show: the one most waited for, those longest on the critical path, and
/// others from all over the job.
std::vector<int> lanes_to_show(const Step& step) {
  std::vector<Seconds> on_path(step.ranks.size());
  for (const PathSegment& segment : step.critical_path)
    on_path[step.alike_of[segment.rank]] += segment.end - segment.start;
  const auto straggler = std::ranges::max_element(step.ranks, {}, &AlikeRanks::caused_wait);
  on_path[straggler - step.ranks.begin()] = Seconds::max();
  const std::size_t stride = divide_up(step.ranks.size(), most_lanes);
  std::vector<int> lanes(step.ranks.size());
  std::ranges::generate(lanes, [next = 0]() mutable { return next++; });
  std::ranges::stable_sort(lanes, std::greater{},
                           [&](int lane) { return std::pair(on_path[lane], lane % stride == 0); });
  lanes.resize(std::min(lanes.size(), most_lanes));
  std::ranges::sort(lanes, {}, [&](int lane) { return step.ranks[lane].ranks.front(); });
  return lanes;
}

void add_slices(const Step& step, const AlikeRanks& alike, int lane, Tracks& tracks) {
  const Program& program = step.trace->programs[alike.program];
  const auto add = [&](std::string_view kind, const Slice& slice) {
    if (slice.end > slice.start) tracks[{lane, kind}].push_back(slice);
  };
  for (std::size_t i = 0; i < alike.operations.size(); ++i) {
    const OperationTimes& times = alike.operations[i];
    const Operation& operation = program.operations[i];
    if (times.call >= 0) {
      const StepCall& made = step.calls[times.call];
      const Seconds met = std::clamp(made.start + made.wait, times.start, times.end);
      add("wait", {times.start, met, times.call});
      add("transit", {met, times.end, times.call});
    } else if (!program.streams[operation.stream].is_host) {
      add("compute", {times.start, times.end, -1, &operation});
    } else if (alike.compute == Seconds()) {
      add("host", {times.start, times.end, -1, &operation});
    }
  }
}

std::string label_of_slice(const Step& step, const Slice& slice) {
  constexpr std::size_t longest = 80;
  if (slice.operation != nullptr) return slice.operation->name.substr(0, longest);
  if (slice.call < 0) return "";
  const StepCall& made = step.calls[slice.call];
  return fmt::format("{}{} in {}", name_of(*made.call),
                     made.call->size ? " of " + format_size(*made.call->size) : "",
                     step.trace->groups[step.comms[made.comms].group].name.substr(0, longest));
}

/// A letter for each bin, from `a` for empty to `z` for full. Overlaps count once.
std::string shares_of_bins(std::vector<Slice> slices, Seconds total) {
  std::ranges::sort(slices, {}, &Slice::start);
  std::vector<double> shares(timeline_bins);
  double reached = 0;
  for (const Slice& slice : slices) {
    const double from = std::max(reached, slice.start / total * timeline_bins);
    reached = std::clamp<double>(slice.end / total * timeline_bins, reached, timeline_bins);
    for (auto bin = static_cast<int>(from); from < reached && bin < reached; ++bin)
      shares[bin] += std::min(reached, bin + 1.0) - std::max<double>(from, bin);
  }
  std::string letters;
  for (const double share : shares) letters += static_cast<char>('a' + std::lround(25 * share));
  return letters;
}

/// The rows that are highest in a column.
Table leading_rows(const Table& table, std::string_view key) {
  const auto column = std::ranges::find(table.columns, key, &Column::key) - table.columns.begin();
  std::vector<std::pair<double, std::size_t>> order;
  order.reserve(table.rows.size());
  for (const std::vector<Cell>& row : table.rows)
    order.emplace_back(-std::get<double>(row[column]), order.size());
  std::ranges::sort(order);
  order.resize(most_leading_rows);
  Table leading{table.key, table.columns};
  for (const auto& [negated, row] : order) leading.rows.push_back(table.rows[row]);
  return leading;
}

}  // namespace

Figures timeline_figures(const Step& step) {
  if (step.total <= Seconds()) return {};
  Table lanes{"lanes", {{"rank"}, {"ranks_alike"}, {"all_lanes"}}};
  Tracks tracks;
  std::map<int, int> lane_of;
  for (const int index : lanes_to_show(step)) {
    const AlikeRanks& alike = step.ranks[index];
    const int lane = lane_of[index] = static_cast<int>(lanes.rows.size());
    lanes.rows.push_back({alike.ranks.front(), std::ssize(alike.ranks), std::ssize(step.ranks)});
    add_slices(step, alike, lane, tracks);
  }
  for (const PathSegment& segment : step.critical_path) {
    constexpr std::array kinds{"compute", "host", "transit", "wait"};
    const Slice slice{segment.start, segment.end, segment.call};
    tracks[{-1, kinds[static_cast<std::size_t>(segment.part)]}].push_back(slice);
    if (const auto lane = lane_of.find(step.alike_of[segment.rank]); lane != lane_of.end())
      tracks[{lane->second, "critical"}].push_back(slice);
  }
  std::size_t count = 0;
  for (const auto& [track, slices] : tracks) count += slices.size();
  Table exact{"slices", {{"lane"}, {"kind"}, {"start_us"}, {"duration_us"}, {"what"}}};
  Table binned{"bins", {{"lane"}, {"kind"}, {"shares"}}};
  for (const auto& [track, slices] : tracks) {
    const std::string kind(track.second);
    if (count > most_exact_slices) {
      binned.rows.push_back({track.first, kind, shares_of_bins(slices, step.total)});
      continue;
    }
    for (const Slice& slice : slices) {
      exact.rows.push_back({track.first, kind, in_microseconds(slice.start),
                            in_microseconds(slice.end - slice.start), label_of_slice(step, slice)});
    }
  }
  return {lanes, exact, binned, {"span", {{"total_us"}}, {{in_microseconds(step.total)}}}};
}

Figures step_figures(const Step& step, const Report& report) {
  Figures figures = timeline_figures(step);
  std::ranges::move(load_figures(step.link_loads), std::back_inserter(figures));
  const std::map<std::string_view, std::string_view> orders{{"operations", "exposed_us"},
                                                            {"per_rank", "caused_wait_us"},
                                                            {"critical_path", "duration_us"}};
  Table cuts{"cuts", {{"table"}, {"by"}, {"count"}}};
  for (const Table& table : report.tables) {
    const auto order = orders.find(table.key);
    if (order == orders.end() || table.rows.size() <= most_leading_rows) continue;
    figures.push_back(leading_rows(table, order->second));
    cuts.rows.push_back(
        {std::string(table.key), std::string(order->second), std::ssize(table.rows)});
  }
  figures.push_back(std::move(cuts));
  return figures;
}

}  // namespace collsim
