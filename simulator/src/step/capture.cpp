#include "step/capture.hpp"

#include <algorithm>

#include "engine/engine.hpp"
#include "step/communicators.hpp"
#include "step/coverage.hpp"

namespace collsim::workload {
namespace {

/// By program and operation: the thread blocks of each call.
std::vector<std::map<int, int>> captured_blocks(const Trace& trace, CallPricer& pricer) {
  std::vector<std::map<int, int>> blocks(trace.programs.size());
  for (const CallSeries& series : list_calls(trace)) {
    const auto& communicator =
        trace.groups[series.group].communicators[series.communicators.front()];
    for (const std::span<const TraceCall> calls : calls_by_members(series)) {
      const int shape = place_members(members_of(calls.front(), communicator), pricer).shape;
      for (const TraceCall& call : calls) {
        const int count = pricer.usual_thread_blocks(shape, library_call(trace, series, call));
        for (const CallPart& part : call.parts) blocks[part.program][part.operation] = count;
      }
    }
  }
  return blocks;
}

bool is_timed(const Operation& operation) {
  return operation.start && operation.duration;
}

bool is_timed_call(const Operation& operation) {
  return operation.kind != OperationKind::compute && is_timed(operation);
}

/// The share of the SMs that each kernel held. A batch of sends and receives is one kernel.
std::vector<Stretch> held_shares(const Program& program, const std::map<int, int>& blocks,
                                 double multiprocessors) {
  std::map<std::tuple<int, Seconds, Seconds>, int> kernels;
  for (const auto& [index, count] : blocks) {
    const Operation& call = program.operations[index];
    if (!is_timed(call)) continue;
    int& most = kernels[{call.stream, *call.start, *call.duration}];
    most = std::max(most, count);
  }
  std::vector<Stretch> shares;
  for (const auto& [kernel, count] : kernels) {
    const auto [stream, start, duration] = kernel;
    shares.push_back({start, start + duration, count / multiprocessors});
  }
  return shares;
}

}  // namespace

void undo_slowing(Trace& trace, CallPricer& pricer) {
  if (!trace.is_captured) return;
  const auto blocks = captured_blocks(trace, pricer);
  for (std::size_t p = 0; p < trace.programs.size(); ++p) {
    Program& program = trace.programs[p];
    const int multiprocessors =
        program.ranks.empty() ? 0 : pricer.multiprocessors_of(program.ranks.front());
    if (multiprocessors == 0) continue;
    if (std::ranges::none_of(program.operations, is_timed_call)) {
      for (Operation& operation : program.operations) operation.start.reset();
    }
    const Coverage held(held_shares(program, blocks[p], multiprocessors), [](double share) {
      return std::clamp(share, 0.0, 1 - Engine::least_share);
    });
    for (Operation& operation : program.operations) {
      if (operation.kind != OperationKind::compute || !is_timed(operation) ||
          program.streams[operation.stream].is_host) {
        continue;
      }
      const Seconds lost = held.between(*operation.start, *operation.start + *operation.duration);
      operation.duration = std::max(Seconds(), *operation.duration - lost);
    }
  }
}

}  // namespace collsim::workload
