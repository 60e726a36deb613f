#include <algorithm>

#include "collsim/core/dependencies.hpp"
#include "collsim/traces/calls.hpp"
#include "collsim/traces/validate.hpp"

namespace collsim {
namespace {

/// What waits for what. Each operation has a node for its start and one for its end, and each call
/// has one between its parts' starts and their ends.
class WaitGraph {
 public:
  explicit WaitGraph(const Trace& trace) {
    for (const Program& program : trace.programs) {
      first_operations_.push_back(operations_);
      operations_ += static_cast<int>(program.operations.size());
    }
    nodes_ = 2 * operations_;
    batches_.resize(operations_);
    for (int p = 0; p < std::ssize(trace.programs); ++p) add_program(trace.programs[p], p);
    for (const CallSeries& series : list_calls(trace)) {
      for (const TraceCall& call : series.calls) {
        for (const CallPart part : call.parts) {
          waits_.emplace_back(nodes_, start_of(part));
          waits_.emplace_back(end_of(part), nodes_);
        }
        ++nodes_;
      }
    }
  }

  /// Operations of which each waits for the next, and the last for the first.
  std::vector<CallPart> find_cycle() {
    std::ranges::sort(waits_);
    return operations_at(order_dependencies(nodes_, waits_).cycle);
  }

 private:
  int index_of(CallPart part) const { return first_operations_[part.program] + part.operation; }
  int start_of(CallPart part) const { return 2 * batches_[index_of(part)]; }
  int end_of(CallPart part) const { return 2 * index_of(part) + 1; }

  void add_program(const Program& program, int p) {
    std::vector<std::vector<int>> last_batches(program.streams.size());
    for (int i = 0; i < std::ssize(program.operations); ++i) {
      const Operation& operation = program.operations[i];
      std::vector<int>& batch = last_batches[operation.stream];
      const bool joins =
          !batch.empty() && program.operations[batch.back()].communication.joins_next;
      batches_[index_of({p, i})] = index_of({p, joins ? batch.front() : i});
      const int start = start_of({p, i});
      if (!joins) {
        for (const int before : batch) waits_.emplace_back(start, end_of({p, before}));
        batch.clear();
      }
      batch.push_back(i);
      for (const int earlier : operation.after) waits_.emplace_back(start, end_of({p, earlier}));
      waits_.emplace_back(end_of({p, i}), start);
    }
  }

  std::vector<CallPart> operations_at(std::span<const int> nodes) const {
    std::vector<CallPart> parts;
    for (const int node : nodes) {
      const int index = node / 2;
      if (index >= operations_ || (!parts.empty() && index_of(parts.back()) == index)) continue;
      const auto first = std::ranges::upper_bound(first_operations_, index) - 1;
      parts.push_back({static_cast<int>(first - first_operations_.begin()), index - *first});
    }
    if (parts.size() > 1 && index_of(parts.front()) == index_of(parts.back())) parts.pop_back();
    return parts;
  }

  int operations_ = 0;
  int nodes_ = 0;
  std::vector<int> first_operations_;  ///< by program
  std::vector<int> batches_;           ///< by operation: the first of those that start with it
  std::vector<std::pair<int, int>> waits_;
};

/// The same trace with a program for each rank, unless that would be too large to check.
std::optional<Trace> with_ranks_apart(const Trace& trace) {
  constexpr std::size_t most_operations = 2'000'000;
  std::size_t operations = 0;
  for (const Program& program : trace.programs) {
    operations += program.ranks.size() * (program.operations.size() + program.streams.size());
  }
  if (operations > most_operations) return std::nullopt;
  Trace apart{.ranks = trace.ranks, .groups = trace.groups};
  for (Program program : trace.programs) {
    for (const int rank : std::exchange(program.ranks, {})) {
      apart.programs.emplace_back(program).ranks = {rank};
    }
  }
  return apart;
}

}  // namespace

std::optional<std::string> find_deadlock(const Trace& trace) {
  std::vector<CallPart> cycle = WaitGraph(trace).find_cycle();
  if (cycle.empty()) return std::nullopt;
  // Ranks that share a program were taken as one, which can close a cycle that none of them is on.
  if (std::ranges::any_of(trace.programs, [](const Program& p) { return p.ranks.size() > 1; })) {
    if (const auto apart = with_ranks_apart(trace)) return find_deadlock(*apart);
  }
  constexpr std::size_t most_shown = 8;
  if (cycle.size() > most_shown) {
    const auto computes = [&](CallPart part) {
      return trace.programs[part.program].operations[part.operation].kind == OperationKind::compute;
    };
    if (!std::ranges::all_of(cycle, computes)) std::erase_if(cycle, computes);
  }
  std::string text =
      "a dependency cycle, in which each waits for the next and the last for the first:";
  for (const CallPart part : std::span(cycle).first(std::min(cycle.size(), most_shown))) {
    text += "\n  " + describe_operation(trace, part, trace.programs[part.program].ranks.front());
  }
  if (cycle.size() > most_shown) text += fmt::format("\n  and {} more", cycle.size() - most_shown);
  return text + "\nIssue the calls in the same order on every rank, or remove a dependency";
}

}  // namespace collsim
