#include "matching/missing_records.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"
#include "collsim/traces/calls.hpp"

namespace collsim::traces {
namespace {

/// An operation that is put back before the one at `position`.
struct Restoration {
  int position;
  Operation operation;
  bool holds_back_next;  ///< whether the side's next call, at `next`, waits for it
  int next;
};

std::optional<Seconds> measured_end(const Operation& operation) {
  if (!operation.start || !operation.duration) return std::nullopt;
  return *operation.start + *operation.duration;
}

void insert_restorations(Program& program, std::vector<Restoration> restorations) {
  std::ranges::stable_sort(restorations, {}, &Restoration::position);
  const auto moved = [&](int index) {
    const auto before = std::ranges::upper_bound(restorations, index, {}, &Restoration::position);
    return index + static_cast<int>(before - restorations.begin());
  };
  std::vector<Operation> all(program.operations.size() + restorations.size());
  const auto put = [&](std::size_t index, Operation& operation) {
    for (int& earlier : operation.after) earlier = moved(earlier);
    all[index] = std::move(operation);
  };
  for (int i = 0; i < std::ssize(program.operations); ++i) put(moved(i), program.operations[i]);
  for (int r = 0; r < std::ssize(restorations); ++r) {
    Restoration& restoration = restorations[r];
    put(restoration.position + r, restoration.operation);
    if (restoration.holds_back_next) {
      all[moved(restoration.next)].after.push_back(restoration.position + r);
    }
  }
  program.operations = std::move(all);
}

class RecordMender {
 public:
  RecordMender(Trace& trace, std::span<const int> clocks)
      : trace_(trace), clocks_(clocks), restorations_(trace.programs.size()) {
    for (const Program& program : trace.programs) {
      Seconds last{};
      for (const Operation& operation : program.operations) {
        last = std::max(last, measured_end(operation).value_or(last));
      }
      window_ends_.push_back(program.start + last);
    }
  }

  void mend(const Exchange& exchange) {
    // By call: a member's record of it, unless it is no longer a call.
    std::vector<std::optional<CallPart>> scored_rows(exchange.calls.size());
    for (std::size_t c = 0; c < exchange.calls.size(); ++c) {
      const auto side = std::ranges::find_if(
          exchange.sides, [&](const ExchangeSide& one) { return one.operations[c] >= 0; });
      const CallPart scored{side->program, side->operations[c]};
      const auto absent = std::ranges::find_if(exchange.sides, [&](const ExchangeSide& one) {
        return one.operations[c] < 0 && is_outside_window(scored, one.program);
      });
      if (absent == exchange.sides.end()) {
        scored_rows[c] = scored;
        share_root(exchange, c, scored);
      } else {
        outside_.note(trace_, scored, absent->program);
        keep_as_time(exchange, c);
      }
    }
    for (const ExchangeSide& side : exchange.sides) restore(side, scored_rows);
  }

  void finish(Remarks& remarks) {
    for (std::size_t p = 0; p < restorations_.size(); ++p) {
      if (!restorations_[p].empty())
        insert_restorations(trace_.programs[p], std::move(restorations_[p]));
    }
    if (outside_.count > 0) {
      remarks.warnings.push_back(fmt::format(
          "{} ran outside the window of another member, and kept only the measured time. The "
          "first: {}",
          counted(outside_.count, "call"), outside_.first));
    }
    if (lost_.count > 0) {
      remarks.warnings.push_back(
          fmt::format("{} that a member lacks, copied from another member. The first: {}",
                      counted(lost_.count, "record"), lost_.first));
    }
    if (other_roots_ > 0) {
      remarks.counts["records of another root than the first member's, given that one"] =
          other_roots_;
    }
  }

 private:
  struct Tally {
    std::int64_t count = 0;
    std::string first;

    void note(const Trace& trace, CallPart scored, int absent) {
      if (count++ > 0) return;
      first = fmt::format(
          "{} is not on rank {} ({})",
          describe_operation(trace, scored, trace.programs[scored.program].ranks.front()),
          trace.programs[absent].ranks.front(), trace.programs[absent].file);
    }
  };

  Operation& operation_at(CallPart part) const {
    return trace_.programs[part.program].operations[part.operation];
  }

  /// When the scored started, on the common clock, if `program` is on that clock too.
  std::optional<Seconds> start_seen_by(CallPart scored, int program) const {
    const Operation& operation = operation_at(scored);
    if (clocks_[scored.program] != clocks_[program] || !measured_end(operation))
      return std::nullopt;
    return trace_.programs[scored.program].start + *operation.start;
  }

  bool is_outside_window(CallPart scored, int program) const {
    const std::optional<Seconds> start = start_seen_by(scored, program);
    return start && (*start < trace_.programs[program].start ||
                     *start + *operation_at(scored).duration > window_ends_[program]);
  }

  /// Some sources record a rank's own place where the root belongs.
  void share_root(const Exchange& exchange, std::size_t call, CallPart scored) {
    const int root = operation_at(scored).communication.peer;
    for (const ExchangeSide& side : exchange.sides) {
      if (side.end || side.operations[call] < 0) continue;
      Communication& own = operation_at({side.program, side.operations[call]}).communication;
      if (std::exchange(own.peer, root) != root) ++other_roots_;
    }
  }

  void keep_as_time(const Exchange& exchange, std::size_t call) {
    for (const ExchangeSide& side : exchange.sides) {
      const int index = side.operations[call];
      if (index < 0) continue;
      Operation& operation = operation_at({side.program, index});
      const bool ends_batch = !operation.communication.joins_next;
      if (operation.name.empty()) operation.name = verb_of(operation);
      operation.kind = OperationKind::compute;
      operation.communication = {};
      // A batch has its time once, and ends before what is no longer a call.
      if (!ends_batch) operation.duration = Seconds{};
      if (index > 0) operation_at({side.program, index - 1}).communication.joins_next = false;
    }
  }

  /// Copies go on a stream of their own, where they can hold up nothing but their own exchange.
  void restore(const ExchangeSide& side, std::span<const std::optional<CallPart>> scored_rows) {
    Program& program = trace_.programs[side.program];
    const int total = static_cast<int>(program.operations.size());
    std::optional<int> stream;
    int position = 0;
    std::size_t own = 0;  // this side's next call
    for (std::size_t c = 0; c < scored_rows.size(); ++c) {
      if (side.operations[c] >= 0) position = side.operations[c] + 1;
      if (side.operations[c] >= 0 || !scored_rows[c]) continue;
      while (own < scored_rows.size() && (own < c || side.operations[own] < 0)) ++own;
      const int next = own < scored_rows.size() ? side.operations[own] : total;
      const Seconds start = start_seen_by(*scored_rows[c], side.program).value_or(-Seconds::max());
      while (position < next &&
             measured_end(program.operations[position]).value_or(Seconds::max()) <=
                 start - program.start) {
        ++position;
      }
      if (!stream) {
        stream = static_cast<int>(program.streams.size());
        program.streams.push_back({fmt::format("unrecorded {}", *stream)});
      }
      Operation copy = copy_for(side, operation_at(*scored_rows[c]));
      copy.stream = *stream;
      if (position > 0) copy.after = {position - 1};
      restorations_[side.program].push_back(
          {position, std::move(copy), !side.end && next < total, next});
      lost_.note(trace_, *scored_rows[c], side.program);
    }
  }

  static Operation copy_for(const ExchangeSide& side, const Operation& scored) {
    const Communication& call = scored.communication;
    return {.kind = side.end ? side.end->first : scored.kind,
            .name = "unrecorded",
            .communication = {.group = call.group,
                              .collective = call.collective,
                              .size = call.size,
                              .data_type = call.data_type,
                              .peer = side.end ? side.end->second : call.peer}};
  }

  Trace& trace_;
  std::span<const int> clocks_;
  std::vector<Seconds> window_ends_;
  std::vector<std::vector<Restoration>> restorations_;
  Tally outside_;
  Tally lost_;
  std::int64_t other_roots_ = 0;
};

}  // namespace

void mend_missing_records(Trace& trace, std::span<const Exchange> exchanges,
                          std::span<const int> clocks, Remarks& remarks) {
  RecordMender mender(trace, clocks);
  for (const Exchange& exchange : exchanges) mender.mend(exchange);
  mender.finish(remarks);
}

}  // namespace collsim::traces
