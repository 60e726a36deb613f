#include <algorithm>
#include <map>
#include <numeric>

#include <boost/pending/disjoint_sets.hpp>

#include "collsim/traces/calls.hpp"
#include "plan/stages.hpp"

namespace collsim::replay {
namespace {

Bytes in_whole_elements(Bytes size, int pieces, DataType type) {
  return divide_up(size, pieces * size_of(type)) * size_of(type);
}

/// A program's batches, with a first one for its late start, and where each operation went.
struct DraftProgram {
  std::vector<Batch> batches;
  std::vector<TransferAt> places;
};

DraftProgram draft_program(const Program& program, Seconds late_start, bool is_back_to_back) {
  DraftProgram draft{.batches = {{.compute = is_back_to_back ? Seconds() : late_start}}};
  std::vector<int> last(program.streams.size());
  std::vector<bool> is_open(program.streams.size());
  for (const Operation& operation : program.operations) {
    const bool computes = operation.kind == OperationKind::compute;
    if (computes || !is_open[operation.stream]) {
      draft.batches.push_back({.stream = operation.stream, .after = {last[operation.stream]}});
      last[operation.stream] = static_cast<int>(draft.batches.size()) - 1;
    }
    is_open[operation.stream] = !computes && operation.communication.joins_next;
    Batch& batch = draft.batches[last[operation.stream]];
    if (!computes) batch.transfers.push_back({.operation = static_cast<int>(draft.places.size())});
    if (computes && !is_back_to_back) batch.compute = operation.duration.value_or(Seconds());
    draft.places.push_back({last[operation.stream], static_cast<int>(batch.transfers.size()) - 1});
  }
  for (std::size_t i = 0; i < program.operations.size(); ++i) {
    for (const int earlier : program.operations[i].after) {
      draft.batches[draft.places[i].batch].after.push_back(draft.places[earlier].batch);
    }
  }
  return draft;
}

class Drafter {
 public:
  explicit Drafter(Plan& plan) : plan_(plan), trace_(*plan.trace), first_batches_(trace_.ranks) {}

  void draft() {
    Seconds earliest = Seconds::max();
    for (const Program& program : trace_.programs) earliest = std::min(earliest, program.start);
    for (const Program& program : trace_.programs) {
      DraftProgram own = draft_program(program, program.start - earliest, plan_.is_back_to_back);
      for (const int rank : program.ranks) add_rank(rank, own.batches);
      places_.push_back(std::move(own.places));
    }
    for (const CallSeries& series : list_calls(trace_)) {
      const Group& group = trace_.groups[series.group];
      for (const int communicator : series.communicators) {
        plan_.communicators.push_back({group.name, group.communicators[communicator]});
        for (const TraceCall& call : series.calls) add_call(series, call);
      }
    }
    add_unrecorded();
  }

 private:
  struct Unrecorded {
    int rank;
    std::size_t part;
    TransferAt beside;  ///< a recorded part of the same call
    Transfer transfer;
  };

  void add_rank(int rank, const std::vector<Batch>& batches) {
    const int first = first_batches_[rank] = static_cast<int>(plan_.batches.size());
    for (const Batch& batch : batches) {
      Batch& own = plan_.batches.emplace_back(batch);
      own.rank = rank;
      for (int& earlier : own.after) earlier += first;
    }
  }

  /// One for each member, or the send and the receive, with the operation of each recorded one.
  std::vector<Transfer> transfers_of(const CallSeries& series, const TraceCall& call) const {
    const auto members = static_cast<int>(series.programs.size());
    const bool is_barrier = call.kind == OperationKind::barrier;
    const DataType type = is_barrier ? DataType::int32 : call.data_type;
    const int pieces = !is_barrier && has_pieces(call.collective) ? members : 1;
    const Transfer common{.kind = call.kind,
                          .collective = call.collective,
                          .data_type = type,
                          .call = static_cast<int>(plan_.calls.size()),
                          .communicator = static_cast<int>(plan_.communicators.size()) - 1,
                          .members = members,
                          .peer = call.from,
                          .piece = in_whole_elements(is_barrier ? 1 : *call.size, pieces, type)};
    if (call.kind == OperationKind::send) {
      std::vector<Transfer> pair{common, common};
      pair[0].place = pair[1].peer = call.from;
      pair[0].peer = pair[1].place = call.to;
      pair[1].kind = OperationKind::receive;
      if (series.programs[call.from] >= 0) pair[0].operation = call.parts.front().operation;
      if (series.programs[call.to] >= 0) pair[1].operation = call.parts.back().operation;
      return pair;
    }
    std::map<int, int> operations{{-1, -1}};
    for (const CallPart part : call.parts) operations[part.program] = part.operation;
    std::vector<Transfer> all(members, common);
    for (int place = 0; place < members; ++place) {
      all[place].place = place;
      all[place].operation = operations.at(series.programs[place]);
    }
    if (common.is(Collective::alltoall)) split_unevenly(series, call, all);
    return all;
  }

  void split_unevenly(const CallSeries& series, const TraceCall& call,
                      std::vector<Transfer>& all) const {
    const auto stated = [&](int program, int operation) -> const Communication& {
      return trace_.programs[program].operations[operation].communication;
    };
    if (std::ranges::all_of(call.parts, [&](CallPart part) {
          const Communication& own = stated(part.program, part.operation);
          return own.splits.empty() && own.size.value_or(*call.size) == call.size;
        })) {
      return;
    }
    const auto members = static_cast<int>(all.size());
    for (Transfer& sender : all) {
      const Communication own = sender.operation < 0
                                    ? Communication()
                                    : stated(series.programs[sender.place], sender.operation);
      for (Transfer& receiver : all) {
        const Bytes size =
            own.splits.empty()
                ? in_whole_elements(own.size.value_or(*call.size), members, call.data_type)
                : in_whole_elements(own.splits[receiver.place], 1, call.data_type);
        sender.send_splits.push_back(size);
        receiver.receive_splits.push_back(size);
      }
    }
  }

  void add_call(const CallSeries& series, const TraceCall& call) {
    if (!call.size && call.kind != OperationKind::barrier) {
      const CallPart part = call.parts.front();
      throw InputError(
          "{} has no size, so it cannot be replayed. Record the trace with shapes, or add one",
          describe_operation(trace_, part, trace_.programs[part.program].ranks.front()));
    }
    std::vector<Transfer> transfers = transfers_of(series, call);
    PlanCall& planned = plan_.calls.emplace_back(
        PlanCall{call.size.value_or(0), call.measured_transit.value_or(Seconds())});
    const std::size_t first_unrecorded = unrecorded_.size();
    TransferAt recorded;
    for (Transfer& transfer : transfers) {
      const int rank = plan_.communicators.back().ranks[transfer.place];
      if (transfer.operation < 0) {
        unrecorded_.push_back({rank, planned.parts.size(), {}, std::move(transfer)});
        planned.parts.push_back({-1});
        continue;
      }
      recorded = places_[plan_.programs[rank]][transfer.operation];
      recorded.batch += first_batches_[rank];
      plan_.batches[recorded.batch].transfers[recorded.slot] = std::move(transfer);
      planned.parts.push_back(recorded);
    }
    for (Unrecorded& one : std::span(unrecorded_).subspan(first_unrecorded)) one.beside = recorded;
    constexpr std::size_t most_unrecorded = 16'000'000;
    if (unrecorded_.size() > most_unrecorded) {
      throw InputError("unrecorded ranks would make over {} calls. Replay fewer steps",
                       most_unrecorded);
    }
  }

  /// A rank without a program makes its calls as soon as their order lets it, and starts together
  /// those that recorded ranks do.
  void add_unrecorded() {
    const std::vector<int> linked = linked_batches(plan_);
    std::ranges::stable_sort(unrecorded_, {}, [](const Unrecorded& one) {
      return std::pair(one.beside.batch, one.beside.slot);
    });
    std::map<std::pair<int, int>, int> batch_of;
    for (Unrecorded& one : unrecorded_) {
      const auto [found, is_new] =
          batch_of.emplace(std::pair(one.rank, linked[one.beside.batch]), plan_.batches.size());
      if (is_new) plan_.batches.push_back({.rank = one.rank});
      std::vector<Transfer>& transfers = plan_.batches[found->second].transfers;
      plan_.calls[one.transfer.call].parts[one.part] = {found->second,
                                                        static_cast<int>(transfers.size())};
      transfers.push_back(std::move(one.transfer));
    }
  }

  Plan& plan_;
  const Trace& trace_;
  std::vector<int> first_batches_;               ///< by rank
  std::vector<std::vector<TransferAt>> places_;  ///< by program and operation
  std::vector<Unrecorded> unrecorded_;
};

}  // namespace

std::vector<int> linked_batches(const Plan& plan) {
  boost::disjoint_sets_with_storage<> sets(plan.batches.size());
  for (const PlanCall& call : plan.calls) {
    int previous = -1;
    for (const TransferAt part : call.parts) {
      if (part.batch < 0) continue;
      if (previous >= 0) sets.union_set(previous, part.batch);
      previous = part.batch;
    }
  }
  std::vector<int> linked(plan.batches.size());
  for (int batch = 0; batch < std::ssize(linked); ++batch) linked[batch] = sets.find_set(batch);
  return linked;
}

void draft_batches(Plan& plan) {
  Drafter(plan).draft();
}

}  // namespace collsim::replay
