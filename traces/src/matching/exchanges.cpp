#include "matching/exchanges.hpp"

#include <algorithm>
#include <unordered_map>

#include "collsim/core/parallel.hpp"
#include "collsim/traces/calls.hpp"

namespace collsim::traces {
namespace {

CallMark mark_of(const Operation& operation) {
  const Communication& call = operation.communication;
  const bool is_collective = operation.kind == OperationKind::collective;
  const bool is_barrier = operation.kind == OperationKind::barrier;
  CallMark mark{.verb = is_collective || is_barrier ? verb_of(operation) : "message",
                .ends_together = is_barrier || (is_collective && !has_root(call.collective))};
  if (!is_barrier && (!is_collective || call.collective != Collective::alltoall))
    mark.size = call.size;
  if (operation.start && operation.duration) {
    mark.end = *operation.start + *operation.duration;
    mark.duration = *operation.duration;
  }
  return mark;
}

bool comes_before(const CallMark& a, const CallMark& b) {
  if (a.sequence && b.sequence) return a.sequence < b.sequence;
  return a.end && b.end && a.end < b.end;
}

/// Adds a side's calls to those of the sides before it, and spreads each side's operations out to
/// one for each call.
void merge_side(Exchange& exchange, std::size_t index, std::vector<CallMark> marks,
                bool must_agree) {
  ExchangeSide& side = exchange.sides[index];
  const std::vector<CallMark>& known = exchange.calls;
  const Partners partners = align_calls(known, marks, must_agree);
  side.clock_offset = known.empty() ? Seconds{} : clock_offset(known, marks, partners);
  for (CallMark& mark : marks) {
    if (mark.end) *mark.end += side.clock_offset.value_or(Seconds{});
  }
  std::vector<CallMark> merged;
  std::vector<int> origins;  // by merged call: its index among the known ones, or -1
  std::vector<int> operations;
  int k = 0;
  const auto take_known = [&](int operation) {
    merged.push_back(known[k]);
    origins.push_back(k++);
    operations.push_back(operation);
  };
  std::size_t next_paired = 0;
  for (std::size_t o = 0; o < marks.size(); ++o) {
    while (next_paired < marks.size() && (next_paired < o || partners[next_paired] < 0))
      ++next_paired;
    const auto bound = next_paired < marks.size() ? partners[next_paired] : std::ssize(known);
    while (k < bound && (partners[o] >= 0 || !comes_before(marks[o], known[k]))) take_known(-1);
    if (partners[o] >= 0) {
      take_known(side.operations[o]);
      if (!merged.back().size) merged.back().size = marks[o].size;
    } else {
      merged.push_back(marks[o]);
      origins.push_back(-1);
      operations.push_back(side.operations[o]);
    }
  }
  while (k < std::ssize(known)) take_known(-1);
  side.operations = std::move(operations);
  if (merged.size() > known.size()) {
    for (ExchangeSide& earlier : std::span(exchange.sides).first(index)) {
      std::vector<int> spread(origins.size());
      std::ranges::transform(origins, spread.begin(), [&](int origin) {
        return origin < 0 ? -1 : earlier.operations[origin];
      });
      earlier.operations = std::move(spread);
    }
  }
  exchange.calls = std::move(merged);
}

/// Exchanges whose sides hold their own operations, not yet matched.
class ExchangeCollector {
 public:
  explicit ExchangeCollector(const Trace& trace)
      : trace_(trace), program_of_(programs_by_rank(trace)), seats_(trace.groups.size()) {
    for (std::size_t g = 0; g < trace.groups.size(); ++g) {
      const auto& communicators = trace.groups[g].communicators;
      for (int c = 0; c < std::ssize(communicators); ++c) {
        int side = 0;
        for (int place = 0; place < std::ssize(communicators[c]); ++place) {
          const int program = program_of_[communicators[c][place]];
          if (program >= 0) seats_[g][program] = {c, place, side++};
        }
      }
    }
  }

  std::vector<Exchange> collect() {
    for (int p = 0; p < std::ssize(trace_.programs); ++p) {
      const std::vector<Operation>& operations = trace_.programs[p].operations;
      for (int i = 0; i < std::ssize(operations); ++i) {
        if (operations[i].kind == OperationKind::compute) continue;
        side_of(p, operations[i]).operations.push_back(i);
      }
    }
    std::vector<Exchange> all;
    all.reserve(exchanges_.size());
    for (auto& [key, exchange] : exchanges_) all.push_back(std::move(exchange));
    return all;
  }

 private:
  struct Seat {
    int communicator;
    int place;
    int side;
  };

  ExchangeSide& side_of(int program, const Operation& operation) {
    const int group = operation.communication.group;
    const Seat seat = seats_[group].at(program);
    const std::vector<int>& ranks = trace_.groups[group].communicators[seat.communicator];
    const bool sends = operation.kind == OperationKind::send;
    if (!sends && operation.kind != OperationKind::receive) {
      auto& sides = exchanges_[{group, seat.communicator, -1, -1}].sides;
      if (sides.empty()) {
        for (const int rank : ranks) {
          if (program_of_[rank] >= 0) sides.push_back({program_of_[rank]});
        }
      }
      return sides[seat.side];
    }
    const int from = sends ? seat.place : operation.communication.peer;
    const int to = sends ? operation.communication.peer : seat.place;
    auto& sides = exchanges_[{group, seat.communicator, from, to}].sides;
    if (sides.empty()) {
      const int sender = program_of_[ranks[from]];
      const int receiver = program_of_[ranks[to]];
      if (sender >= 0) sides.push_back({sender, {{OperationKind::send, to}}});
      if (receiver >= 0) sides.push_back({receiver, {{OperationKind::receive, from}}});
    }
    return sends ? sides.front() : sides.back();
  }

  const Trace& trace_;
  std::vector<int> program_of_;
  std::vector<std::unordered_map<int, Seat>> seats_;  ///< by group and program
  /// By group, communicator, sender and receiver.
  std::map<std::tuple<int, int, int, int>, Exchange> exchanges_;
};

}  // namespace

std::vector<Exchange> match_exchanges(const Trace& trace, const CallNumbers& numbers,
                                      Matching matching) {
  std::vector<Exchange> exchanges = ExchangeCollector(trace).collect();
  parallel_for(exchanges.size(), [&](std::size_t e) {
    Exchange& exchange = exchanges[e];
    for (std::size_t s = 0; s < exchange.sides.size(); ++s) {
      const ExchangeSide& side = exchange.sides[s];
      std::vector<CallMark> marks;
      for (const int index : side.operations) {
        marks.push_back(mark_of(trace.programs[side.program].operations[index]));
        if (!matching.has_exact_sizes) marks.back().size.reset();
        const auto number = numbers[side.program].find(index);
        if (number != numbers[side.program].end()) marks.back().sequence = number->second;
      }
      merge_side(exchange, s, std::move(marks), matching.must_agree);
    }
  });
  return exchanges;
}

}  // namespace collsim::traces
