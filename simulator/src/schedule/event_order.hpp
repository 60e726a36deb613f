#pragma once

#include <vector>

#include "collsim/simulator/schedule/transfers.hpp"

namespace collsim {

/// What is certain to happen before what. A transfer is two events: it reads, and later writes.
class EventOrder {
 public:
  using Event = int;

  static Event read_of(TransferId id) { return 2 * id; }
  static Event write_of(TransferId id) { return 2 * id + 1; }
  static TransferId transfer_of(Event event) { return event / 2; }

  /// Raises an input error that names the transfers if they wait in a cycle.
  explicit EventOrder(const TransferList& transfers);

  /// All events, in one order that the waits allow.
  const std::vector<Event>& sequence() const { return sequence_; }

  bool precedes(Event earlier, Event later);

 private:
  int cause_count(Event event) const;
  Event cause(Event event, int index) const;
  [[noreturn]] void report_cycle(const std::vector<Event>& cycle) const;

  const TransferList& transfers_;
  std::vector<Event> sequence_;
  std::vector<int> position_;
  std::vector<int> seen_in_search_;
  int search_ = 0;
};

}  // namespace collsim
