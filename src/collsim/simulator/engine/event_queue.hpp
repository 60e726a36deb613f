#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "collsim/core/units.hpp"

namespace collsim {

/// A radix heap. Time never runs backwards, so an event needs only a bucket for the highest bit in
/// which its time differs from now. Events at one time leave in the order in which they came.
class EventQueue {
 public:
  Ticks now() const { return now_; }

  /// `time` must not lie before now().
  void push(Ticks time, int subject) {
    const int bucket = std::bit_width(static_cast<std::uint64_t>(time.count() ^ now_.count()));
    buckets_[bucket].push_back({time, subject});
    filled_ |= std::uint64_t{1} << bucket;
  }

  /// Moves to the earliest event's time and hands over all that are due then, with those that
  /// `handle` adds for that time. Returns false if there are none.
  template <typename Handle>
  bool handle_next_instant(Handle&& handle) {
    if (filled_ == 0) return false;
    std::vector<Event>& due = buckets_.front();
    if (due.empty()) advance();
    // NOLINTNEXTLINE(modernize-loop-convert): the bucket grows as it is walked
    for (std::size_t i = 0; i < due.size(); ++i) handle(int{due[i].subject});
    due.clear();
    filled_ &= ~std::uint64_t{1};
    return true;
  }

 private:
  struct Event {
    Ticks time;
    int subject;
  };

  void advance() {
    std::vector<Event>& earliest = buckets_[std::countr_zero(filled_)];
    filled_ &= filled_ - 1;
    now_ = Ticks::max();
    for (const Event& event : earliest) now_ = std::min(now_, event.time);
    for (const Event& event : earliest) push(event.time, event.subject);
    earliest.clear();
  }

  Ticks now_{};
  std::uint64_t filled_ = 0;  ///< a bit for each bucket that holds events
  std::array<std::vector<Event>, 64> buckets_;
};

}  // namespace collsim
