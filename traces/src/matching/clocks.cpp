#include "matching/clocks.hpp"

#include <algorithm>
#include <queue>

namespace collsim::traces {
namespace {

/// Evidence that the program `to` starts `later` than another.
struct ClockLink {
  std::pair<std::ptrdiff_t, std::size_t> weight;  ///< calls that end together, and all calls
  int to;
  Seconds later;

  friend auto operator<=>(const ClockLink&, const ClockLink&) = default;
};

std::vector<std::vector<ClockLink>> clock_links(std::size_t programs,
                                                std::span<const Exchange> exchanges) {
  std::vector<std::vector<ClockLink>> links(programs);
  for (const Exchange& exchange : exchanges) {
    const std::pair weight{std::ranges::count(exchange.calls, true, &CallMark::ends_together),
                           exchange.calls.size()};
    const ExchangeSide* first = nullptr;
    for (const ExchangeSide& side : exchange.sides) {
      if (!side.clock_offset) continue;
      if (first != nullptr) {
        links[first->program].push_back({weight, side.program, *side.clock_offset});
        links[side.program].push_back({weight, first->program, -*side.clock_offset});
      } else if (std::ranges::max(side.operations) >= 0) {
        first = &side;
      }
    }
  }
  return links;
}

}  // namespace

std::vector<int> align_clocks(Trace& trace, std::span<const Exchange> exchanges) {
  const auto links = clock_links(trace.programs.size(), exchanges);
  std::vector<int> clocks(trace.programs.size(), -1);
  for (int root = 0; root < std::ssize(clocks); ++root) {
    // The best evidence is followed first. In the queue, `later` counts from the root.
    std::priority_queue<ClockLink> queue;
    std::vector<int> reached;
    Seconds earliest{};
    for (queue.push({.to = root}); !queue.empty();) {
      const ClockLink link = queue.top();
      queue.pop();
      if (clocks[link.to] >= 0) continue;
      clocks[link.to] = root;
      reached.push_back(link.to);
      trace.programs[link.to].start = link.later;
      earliest = std::min(earliest, link.later);
      for (const ClockLink& next : links[link.to]) {
        queue.push({next.weight, next.to, link.later + next.later});
      }
    }
    for (const int program : reached) trace.programs[program].start -= earliest;
  }
  return clocks;
}

}  // namespace collsim::traces
