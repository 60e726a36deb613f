#include "schedule/event_order.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "collsim/core/dependencies.hpp"
#include "collsim/core/error.hpp"

namespace collsim {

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
      position_(read_of(transfers.size())),
      seen_in_search_(position_.size()) {
  std::vector<std::pair<Event, Event>> waits;
  for (Event event = 0; event < std::ssize(position_); ++event) {
    for (int c = 0; c < cause_count(event); ++c) waits.emplace_back(event, cause(event, c));
  }
  DependencyOrder found = order_dependencies(static_cast<int>(position_.size()), waits);
  if (!found.cycle.empty()) report_cycle(found.cycle);
  sequence_ = std::move(found.order);
  for (int position = 0; const Event event : sequence_) position_[event] = position++;
}

void EventOrder::report_cycle(const std::vector<Event>& cycle) const {
  constexpr std::size_t most_named = 12;
  std::vector<std::string> names;
  auto step = cycle.begin();
  for (; step != cycle.end() && names.size() < most_named; ++step) {
    std::string name = transfers_.name_of(transfer_of(*step));
    if (names.empty() || names.back() != name) names.push_back(std::move(name));
  }
  throw InputError("deadlock in a cycle: {}{} waits for the first. Remove one of these waits",
                   fmt::join(names, " waits for "), step == cycle.end() ? ", which" : " ...");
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
