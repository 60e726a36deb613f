#include "schedule/event_order.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "collsim/core/error.hpp"

namespace collsim {
namespace {

constexpr int unvisited = -1;
constexpr int on_path = -2;

}  // namespace

int EventOrder::cause_count(Event event) const {
  const TransferId id = transfer_of(event);
  return event == write_of(id) ? 1 : static_cast<int>(transfers_.waits_of(id).size());
}

EventOrder::Event EventOrder::cause(Event event, int index) const {
  const TransferId id = transfer_of(event);
  if (event == write_of(id)) return read_of(id);
  const Wait wait = transfers_.waits_of(id)[index];
  const Transfer& awaited = transfers_[wait.transfer];
  const bool written = wait.until == Wait::Until::arrived || awaited.from == awaited.to;
  return written ? write_of(wait.transfer) : read_of(wait.transfer);
}

EventOrder::EventOrder(const TransferList& transfers)
    : transfers_(transfers),
      position_(read_of(transfers.size()), unvisited),
      seen_in_search_(position_.size()) {
  std::vector<std::pair<Event, int>> path;  // each event with the next cause to visit
  for (Event start = 0; start < std::ssize(position_); ++start) {
    if (position_[start] == unvisited) path.emplace_back(start, 0);
    while (!path.empty()) {
      const auto [event, index] = path.back();
      position_[event] = on_path;
      if (index == cause_count(event)) {
        position_[event] = static_cast<int>(sequence_.size());
        sequence_.push_back(event);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      const Event next = cause(event, index);
      if (position_[next] == on_path) report_cycle(path, next);
      if (position_[next] == unvisited) path.emplace_back(next, 0);
    }
  }
}

void EventOrder::report_cycle(const std::vector<std::pair<Event, int>>& path, Event again) const {
  constexpr std::size_t most_named = 12;
  std::vector<std::string> names;
  auto step = std::ranges::find(path, again, &std::pair<Event, int>::first);
  for (; step != path.end() && names.size() < most_named; ++step) {
    std::string name = transfers_.name_of(transfer_of(step->first));
    if (names.empty() || names.back() != name) names.push_back(std::move(name));
  }
  throw InputError("deadlock in a cycle: {}{} waits for the first. Remove one of these waits",
                   fmt::join(names, " waits for "), step == path.end() ? ", which" : " ...");
}

bool EventOrder::precedes(Event earlier, Event later) {
  ++search_;
  std::vector<Event> frontier{later};
  // Depth first, and by first causes, which usually follows one rank's own steps back.
  while (!frontier.empty()) {
    const Event event = frontier.back();
    frontier.pop_back();
    for (int c = cause_count(event) - 1; c >= 0; --c) {
      const Event next = cause(event, c);
      if (next == earlier) return true;
      if (position_[next] < position_[earlier] || seen_in_search_[next] == search_) continue;
      seen_in_search_[next] = search_;
      frontier.push_back(next);
    }
  }
  return false;
}

}  // namespace collsim
