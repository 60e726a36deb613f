#include "call_order.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <queue>

#include "collsim/core/error.hpp"
#include "collsim/traces/calls.hpp"
#include "readers/record_values.hpp"

namespace collsim {
namespace call_order {
namespace {

/// Only for choosing among the orders that would all run.
constexpr double usual_bytes_per_second = 100e9;

struct Dependencies {
  std::vector<std::vector<int>> followers;
  std::vector<int> awaited;   ///< by operation: how many it follows
  std::vector<int> ordinals;  ///< by operation: its number among the calls with the same others

  explicit Dependencies(const Program& program) : followers(program.operations.size()) {
    std::vector<std::vector<int>> before(program.streams.size());
    std::vector<std::vector<int>> batch(program.streams.size());
    std::map<std::tuple<int, OperationKind, int>, int> made;
    for (int i = 0; i < std::ssize(program.operations); ++i) {
      const Operation& operation = program.operations[i];
      const Communication& call = operation.communication;
      for (const int earlier : before[operation.stream]) followers[earlier].push_back(i);
      for (const int earlier : operation.after) followers[earlier].push_back(i);
      awaited.push_back(static_cast<int>(before[operation.stream].size() + operation.after.size()));
      batch[operation.stream].push_back(i);
      if (!call.joins_next) before[operation.stream] = std::exchange(batch[operation.stream], {});
      if (operation.kind == OperationKind::compute) {
        ordinals.push_back(0);
      } else if (traces::is_pairwise(operation)) {
        ordinals.push_back(made[{call.group, operation.kind, call.peer}]++);
      } else {
        ordinals.push_back(made[{call.group, OperationKind::collective, 0}]++);
      }
    }
  }
};

class RoughRun {
 public:
  explicit RoughRun(const Trace& trace)
      : trace_(trace),
        programs_(programs_by_rank(trace)),
        memberships_(memberships_by_rank(trace)),
        unmet_(trace.ranks),
        order_(trace.ranks) {
    for (const Program& program : trace.programs) {
      dependencies_.emplace_back(program);
      for (const int rank : program.ranks) {
        unmet_[rank] = dependencies_.back().awaited;
        ends_.emplace(program.start, rank, -1);
        for (const auto& [group, own] : memberships_[rank]) ++recorded_members_[own.number];
      }
    }
  }

  std::vector<std::vector<OrderedCall>> run() {
    while (!ends_.empty()) {
      const auto [time, rank, ended] = ends_.top();
      ends_.pop();
      std::vector<int>& unmet = unmet_[rank];
      for (int i = 0; ended < 0 && i < std::ssize(unmet); ++i) {
        if (unmet[i] == 0) start(rank, i, time);
      }
      if (ended < 0) continue;
      for (const int next : dependencies_[programs_[rank]].followers[ended]) {
        if (--unmet[next] == 0) start(rank, next, time);
      }
    }
    ensure(waiting_.empty(), "a trace that cannot run was put in order");
    return std::move(order_);
  }

 private:
  /// A time, a rank, and its operation that ends then, or -1 for the start of its program.
  using End = std::tuple<Seconds, int, int>;

  const Operation& operation_of(int rank, int index) const {
    return trace_.programs[programs_[rank]].operations[index];
  }

  void start(int rank, int index, Seconds time) {
    const Operation& operation = operation_of(rank, index);
    if (operation.kind == OperationKind::compute) {
      ends_.emplace(time + operation.duration.value_or(Seconds{}), rank, index);
      return;
    }
    const Communication& call = operation.communication;
    const GroupMembership& own = memberships_[rank].at(call.group);
    std::array key{own.number, dependencies_[programs_[rank]].ordinals[index], -1, -1};
    if (operation.kind == OperationKind::send) key = {key[0], key[1], own.place, call.peer};
    if (operation.kind == OperationKind::receive) key = {key[0], key[1], call.peer, own.place};
    const bool is_pair = traces::is_pairwise(operation);
    const std::span<const int> others =
        is_pair ? std::span(*own.ranks).subspan(call.peer, 1) : std::span(*own.ranks);
    const int pair_members = programs_[others.front()] < 0 ? 1 : 2;
    std::vector<OrderedCall>& arrived = waiting_[key];
    arrived.push_back({rank, index});
    if (std::ssize(arrived) < (is_pair ? pair_members : recorded_members_[own.number])) return;
    make_call(arrived, others, time);
    waiting_.erase(key);
  }

  void make_call(std::vector<OrderedCall>& parts, std::span<const int> others, Seconds time) {
    double total = 0;
    int stated = 0;
    bool is_timed = true;
    for (const OrderedCall& part : parts) {
      const Operation& operation = operation_of(part.rank, part.operation);
      total += static_cast<double>(operation.communication.size.value_or(0));
      stated += operation.communication.size ? 1 : 0;
      is_timed = is_timed && operation.duration;
    }
    const double size = total / std::max(stated, 1);
    for (OrderedCall& part : parts) {
      part.size = std::llround(size);
      part.is_timed = is_timed;
      order_[part.rank].push_back(part);
      ends_.emplace(time + Seconds(size / usual_bytes_per_second), part.rank, part.operation);
    }
    for (const int other : others) {
      if (programs_[other] < 0) order_[other].push_back(parts.front());
    }
  }

  const Trace& trace_;
  std::vector<int> programs_;
  std::vector<std::map<int, GroupMembership>> memberships_;
  std::map<int, int> recorded_members_;  ///< by communicator
  std::vector<Dependencies> dependencies_;
  std::vector<std::vector<int>> unmet_;
  std::priority_queue<End, std::vector<End>, std::greater<>> ends_;
  /// By communicator, ordinal, and a pair's two places.
  std::map<std::array<int, 4>, std::vector<OrderedCall>> waiting_;
  std::vector<std::vector<OrderedCall>> order_;
};

}  // namespace
}  // namespace call_order

std::vector<std::map<int, GroupMembership>> memberships_by_rank(const Trace& trace) {
  std::vector<std::map<int, GroupMembership>> memberships(trace.ranks);
  // ASTRA-sim numbers the messages of group 0 by all of a rank's calls, in whatever group, so that
  // its members would lose step beside any other.
  std::ptrdiff_t shared = 0;
  for (const Group& group : trace.groups) {
    shared += std::ranges::count_if(group.communicators,
                                    [](const auto& ranks) { return ranks.size() > 1; });
  }
  int number = 0;
  for (int g = 0; g < std::ssize(trace.groups); ++g) {
    for (const std::vector<int>& ranks : trace.groups[g].communicators) {
      const bool is_default =
          shared == 1 && std::ssize(ranks) == trace.ranks && std::ranges::is_sorted(ranks);
      if (!is_default) ++number;
      for (int place = 0; place < std::ssize(ranks); ++place) {
        memberships[ranks[place]][g] = {is_default ? 0 : number, &ranks, place};
      }
    }
  }
  return memberships;
}

std::vector<std::vector<OrderedCall>> order_calls(const Trace& trace) {
  return call_order::RoughRun(trace).run();
}

}  // namespace collsim
