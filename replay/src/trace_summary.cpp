#include "trace_summary.hpp"

#include <algorithm>

#include "collsim/core/statistics.hpp"
#include "collsim/replay/settings.hpp"

namespace collsim::replay {
namespace {

/// In seconds, for each repetition.
struct CallTimes {
  std::vector<double> transits;
  std::vector<std::vector<double>> waits;  ///< by part
  std::vector<double> longest_waits;
};

/// A member's time is its wait and the call's transit. NCCL's members end together, so the shortest
/// time is the transit, and no clocks need agree. An MPI rank may return once its message is
/// buffered, so there every member's time runs to the last one's end, on the common clock.
CallTimes times_of_call(const PlanCall& call, std::span<const Timings> repetitions,
                        BackendKind backend) {
  CallTimes times{.waits = std::vector<std::vector<double>>(call.parts.size())};
  for (const Timings& timings : repetitions) {
    Seconds last_end = Seconds::min();
    for (const TransferAt part : call.parts) {
      last_end = std::max(last_end, timings.batches[part.batch].end);
    }
    std::vector<double> durations;
    for (const TransferAt part : call.parts) {
      const Interval own = timings.batches[part.batch];
      durations.push_back(((backend == BackendKind::mpi ? last_end : own.end) - own.start).count());
    }
    const auto [shortest, longest] = std::ranges::minmax(durations);
    times.transits.push_back(std::max(shortest, 0.0));
    times.longest_waits.push_back(longest - shortest);
    for (std::size_t i = 0; i < durations.size(); ++i) {
      times.waits[i].push_back(durations[i] - shortest);
    }
  }
  return times;
}

template <typename Time>
Seconds median_over(std::span<const Timings> repetitions, Time time_in) {
  std::vector<double> values;
  for (const Timings& timings : repetitions) values.push_back(time_in(timings).count());
  return Seconds(median(std::move(values)));
}

/// The plan's trace with a program for each recorded rank, at `program_of[rank]`, and none of the
/// times that its source measured.
Trace untimed_copy(const Plan& plan, const JobShape& job, std::vector<int>& program_of) {
  const Trace& source = *plan.trace;
  Trace trace{source.ranks, job.spread().ranks_per_node, job.library, /*is_captured=*/true,
              source.groups};
  for (int rank = 0; rank < source.ranks; ++rank) {
    program_of.push_back(plan.programs[rank] < 0 ? -1 : static_cast<int>(trace.programs.size()));
    if (plan.programs[rank] < 0) continue;
    Program& program = trace.programs.emplace_back(source.programs[plan.programs[rank]]);
    program.ranks = {rank};
    if (plan.is_back_to_back) program.start = {};
    for (Operation& operation : program.operations) {
      operation.start.reset();
      operation.communication.transit.reset();
      if (plan.is_back_to_back) operation.duration = Seconds();
    }
  }
  Seconds earliest = Seconds::max();
  for (const Program& program : trace.programs) earliest = std::min(earliest, program.start);
  for (Program& program : trace.programs) program.start -= earliest;
  return trace;
}

/// The shortest of the recorded members' durations becomes the median transit.
void record_call(const Plan& plan, const PlanCall& call, const CallTimes& times,
                 std::span<const Timings> repetitions, std::span<const int> program_of,
                 Trace& trace) {
  std::vector<std::pair<TransferAt, double>> waits;
  for (std::size_t i = 0; i < call.parts.size(); ++i) {
    if (plan.transfer(call.parts[i]).operation < 0) continue;
    waits.emplace_back(call.parts[i], median(times.waits[i]));
  }
  const double least = std::ranges::min(waits, {}, &std::pair<TransferAt, double>::second).second;
  const double transit = median(times.transits);
  for (const auto& [part, wait] : waits) {
    Program& program = trace.programs[program_of[plan.batches[part.batch].rank]];
    Operation& operation = program.operations[plan.transfer(part).operation];
    const int batch = part.batch;
    const Seconds start =
        median_over(repetitions, [&](const Timings& one) { return one.batches[batch].start; });
    operation.start = std::max(start - program.start, Seconds());
    operation.duration = Seconds(transit + (wait - least));
  }
}

/// Makes each call wait for its rank's previous one, as it did in the replay.
void record_chaining(const Plan& plan, std::span<const int> program_of, Trace& trace) {
  struct Steps {
    std::vector<const Batch*> previous, current;
  };
  std::vector<Steps> by_rank(program_of.size());
  for (const Batch& batch : plan.batches) {
    if (batch.transfers.empty() || program_of[batch.rank] < 0) continue;
    auto& [previous, current] = by_rank[batch.rank];
    if (!current.empty() && current.front()->step != batch.step)
      previous = std::exchange(current, {});
    current.push_back(&batch);
    std::vector<int>& after =
        trace.programs[program_of[batch.rank]].operations[batch.transfers.front().operation].after;
    for (const Batch* earlier : previous) {
      if (earlier->stream == batch.stream) continue;
      for (const Transfer& transfer : earlier->transfers) {
        if (std::ranges::count(after, transfer.operation) == 0) after.push_back(transfer.operation);
      }
    }
  }
  trace.notes.emplace_back("the replay ran each rank's calls one after another");
}

struct AlikeCalls {
  MeasuredPoint point;
  std::vector<double> transits;
  std::vector<double> waits;
};

}  // namespace

void set_times(MeasuredPoint& point, const std::vector<double>& times) {
  point.time = Seconds(median(times));
  point.low = Seconds(quantile(times, 0.1));
  point.high = Seconds(quantile(times, 0.9));
}

ReplayResult summarise_trace(const Plan& plan, const JobShape& job,
                             std::span<const Timings> repetitions,
                             std::span<const std::int64_t> wrong) {
  std::vector<int> program_of;
  Trace trace = untimed_copy(plan, job, program_of);
  if (job.backend == BackendKind::mpi ? plan.overlaps_calls
                                      : plan.overlaps_communicators && chains_calls(job)) {
    record_chaining(plan, program_of, trace);
  }
  std::map<std::vector<int>, Spread> spreads;
  std::map<std::tuple<Collective, int, int, int, DataType, Bytes>, AlikeCalls> kinds;
  for (std::size_t c = 0; c < plan.calls.size(); ++c) {
    const PlanCall& call = plan.calls[c];
    const CallTimes times = times_of_call(call, repetitions, job.backend);
    record_call(plan, call, times, repetitions, program_of, trace);
    const Transfer& first = plan.transfer(call.parts.front());
    if (first.kind == OperationKind::barrier) continue;
    const auto [known, is_new] = spreads.try_emplace(plan.members(call));
    if (is_new) known->second = job.spread(known->first);
    const auto [nodes, width] = known->second;
    const auto ranks = static_cast<int>(call.parts.size());
    AlikeCalls& alike = kinds[{first.collective, ranks, nodes, width, first.data_type, call.size}];
    if (alike.point.calls == 0) {
      alike.point = {first.collective, call.size, first.data_type, 0, ranks, nodes, width};
    }
    ++alike.point.calls;
    if (!wrong.empty()) alike.point.wrong = alike.point.wrong.value_or(0) + wrong[c];
    alike.transits.insert(alike.transits.end(), times.transits.begin(), times.transits.end());
    alike.waits.insert(alike.waits.end(), times.longest_waits.begin(), times.longest_waits.end());
  }
  for (Program& program : trace.programs) {
    const Seconds end = median_over(
        repetitions, [&](const Timings& one) { return one.totals[program.ranks.front()]; });
    program.measured_step = std::max(end - program.start, Seconds());
  }
  if (job.settings.contains("NCCL_ALGO") || job.settings.contains("NCCL_PROTO") ||
      job.settings.contains("NCCL_MAX_NCHANNELS") ||
      std::ranges::any_of(kinds, [&](const auto& kind) {
        return !forced_mpi_algorithm(job, kind.second.point.collective).empty();
      })) {
    trace.notes.emplace_back(
        fmt::format("the replay forced an algorithm, protocol or channels. To simulate the same, "
                    "give {}, {} or {}",
                    flag::algorithm, flag::protocol, flag::channels));
  }
  if (std::ranges::any_of(wrong, [](std::int64_t count) { return count > 0; })) {
    trace.notes.emplace_back("the replay found wrong data, so its times may mislead");
  }
  ReplayResult result{
      .job = job, .trace = std::move(trace), .is_back_to_back = plan.is_back_to_back};
  result.step =
      median_over(repetitions, [](const Timings& one) { return std::ranges::max(one.totals); });
  for (auto& [kind, alike] : kinds) {
    set_times(alike.point, alike.transits);
    alike.point.wait = Seconds(median(alike.waits));
    alike.point.repetitions = static_cast<int>(repetitions.size());
    result.points.push_back(std::move(alike.point));
  }
  return result;
}

}  // namespace collsim::replay
