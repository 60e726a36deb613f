// From NCCL 2.26 to 2.30, a send to oneself puts the host's count of work on its channels behind
// the GPU's. Those channels then report real times, but of earlier calls. A communicator's kernels
// never overlap, which often tells whose times they are. Where it does not, the call gets none.

#include "collsim/traces/readers/capture/capture_nccl_times.hpp"

#include <algorithm>
#include <set>

#include "collsim/core/text.hpp"

namespace collsim::traces {
namespace nccl_times {
namespace {

struct Kernel {
  std::vector<LoggedCall*> calls;
  std::vector<LoggedRun> runs;
  int self_sends = 0;
  Bytes largest_self_send = 0;

  bool is_one_collective() const { return calls.size() == 1 && !calls.front()->is_message(); }

  std::optional<LogTime> end() const {
    std::optional<LogTime> last;
    for (const LoggedCall* call : calls) last = std::max(last, call->end);
    return last;
  }

  LogTime start() const {
    LogTime first = LogTime::max();
    for (const LoggedCall* call : calls) first = call->end ? std::min(first, call->start) : first;
    return first;
  }
};

/// Such as 22809. A library that did not say is taken to be one with the fault.
std::int64_t release_of(const CaptureLog& log) {
  const auto parts = split(log.library, "@.");
  if (parts.size() < 4) return 22'800;
  const auto part = [&](int i) {
    return std::clamp<std::int64_t>(to_integer(parts[i]).value_or(0), 0, 99);
  };
  return part(1) * 10'000 + part(2) * 100 + part(3);
}

void drop_times(LoggedCall& call) {
  call.end.reset();
  call.start = call.posted;
  if (call.untimed == Untimed::no) call.untimed = Untimed::out_of_step;
}

/// Drops the record of the API's call where there is one of its launch.
void drop_launched_asks(CaptureLog& log) {
  std::multimap<std::tuple<int, Collective, std::optional<Bytes>, int>, LoggedCall*> asked;
  for (LoggedCall& call : log.calls) {
    if (call.is_dropped || call.kind != OperationKind::collective) continue;
    const std::tuple key{call.group, call.collective, call.size, call.peer};
    if (call.is_only_asked) {
      asked.emplace(key, &call);
    } else if (const auto first = asked.lower_bound(key);
               first != asked.end() && first->first == key) {
      // A launch gives all-gathers and broadcasts as bytes.
      call.data_type = first->second->data_type;
      first->second->is_dropped = true;
      asked.erase(first);
    }
  }
}

bool is_to_self(const CaptureLog& log, const LoggedCall& call) {
  return call.is_message() && call.peer == log.groups[call.group].group.place;
}

/// Marks the calls after which none of a communicator's channels can be trusted.
void mark_lost_counters(CaptureLog& log, std::int64_t release) {
  struct State {
    std::optional<std::int64_t> skipping_launch;
    std::optional<int> hidden_root;
    bool is_lost = false;
  };
  std::vector<State> states(log.groups.size());
  for (LoggedCall& call : log.calls) {
    if (call.is_dropped) continue;
    auto& [skipping_launch, hidden_root, is_lost] = states[call.group];
    if (call.is_only_asked) {
      // The host skips merged broadcasts on every channel, and a single one files no times.
      if (call.collective != Collective::broadcast || release < 22'902 || release >= 23'200)
        continue;
      is_lost |= skipping_launch || hidden_root.value_or(call.peer) != call.peer;
      hidden_root = call.peer;
      continue;
    }
    hidden_root.reset();
    // 2.26 gives the proxy's times, which tell nothing of a stale one. 2.26.2 skips every message.
    is_lost |= release / 100 == 226 && skipping_launch.value_or(call.issuer) != call.issuer;
    if (!skipping_launch && (is_to_self(log, call) || (call.is_message() && release == 22'602))) {
      skipping_launch = call.issuer;
    }
    if (is_lost || call.untimed == Untimed::out_of_step) drop_times(call);
  }
}

/// For each communicator, from its first send to oneself until it has no times anyway.
std::vector<std::vector<Kernel>> kernels_out_of_step(CaptureLog& log) {
  std::set<std::int64_t> skipping;
  for (const LoggedCall& call : log.calls) {
    if (is_to_self(log, call)) skipping.insert(call.issuer);
  }
  std::vector<std::vector<Kernel>> by_group(log.groups.size());
  std::ranges::stable_sort(log.runs, {}, &LoggedRun::call);
  for (int number = 0; number < std::ssize(log.calls); ++number) {
    LoggedCall& call = log.calls[number];
    std::vector<Kernel>& kernels = by_group[call.group];
    if (call.is_dropped || call.is_only_asked || call.untimed != Untimed::no ||
        (kernels.empty() && !skipping.contains(call.issuer))) {
      continue;
    }
    if (kernels.empty() || kernels.back().calls.back()->issuer != call.issuer)
      kernels.emplace_back();
    Kernel& kernel = kernels.back();
    kernel.calls.push_back(&call);
    std::ranges::copy(std::ranges::equal_range(log.runs, number, {}, &LoggedRun::call),
                      std::back_inserter(kernel.runs));
    if (call.kind != OperationKind::send || !is_to_self(log, call)) continue;
    ++kernel.self_sends;
    kernel.largest_self_send = std::max(kernel.largest_self_send, call.size.value_or(0));
  }
  return by_group;
}

/// Gives the calls what they reported of the kernel that began at `start`.
void keep_runs_from(LogTime start, const Kernel& kernel, CaptureLog& log) {
  const bool start_together =
      kernel.is_one_collective() || std::ranges::all_of(kernel.calls, &LoggedCall::is_message);
  for (const LoggedRun& run : kernel.runs) {
    if (run.end <= start || (run.start < start && !start_together)) continue;
    LoggedCall& call = log.calls[run.call];
    const LogTime own = start_together ? start : run.start;
    call.start = call.end ? std::min(call.start, own) : own;
    call.end = std::max(call.end.value_or(run.end), run.end);
  }
}

/// Version 1 mixes stale channels into a call's lines. If the previous kernel's end is known, the
/// first start after it, on any line, is this kernel's, and a later end of its own is true. That
/// shows that calls of this shape reach a channel that is in step, so their ends are true again.
void untangle_mixed_runs(std::span<const Kernel> kernels, CaptureLog& log) {
  std::vector<LogTime> starts;
  for (const Kernel& kernel : kernels) {
    for (const LoggedRun& run : kernel.runs) starts.push_back(run.start);
  }
  std::ranges::sort(starts);
  using Shape = std::vector<std::tuple<OperationKind, Collective, std::optional<Bytes>, int>>;
  std::set<Shape> in_step;
  std::optional<LogTime> previous = kernels.front().end();
  Bytes largest_self_send = kernels.front().largest_self_send;
  for (const Kernel& kernel : kernels.subspan(1)) {
    const std::optional<LogTime> end = kernel.end();
    Shape shape;
    for (LoggedCall* call : kernel.calls) {
      shape.emplace_back(call->kind, call->collective, call->size, call->peer);
      // A call that reported nothing never ran.
      if (end) drop_times(*call);
    }
    const auto start = previous ? std::ranges::lower_bound(starts, *previous) : starts.end();
    if (start != starts.end() && *start < end) {
      keep_runs_from(*start, kernel, log);
      in_step.insert(shape);
    }
    previous = in_step.contains(shape) ? end : std::nullopt;
    // A larger send may take more channels.
    if (kernel.largest_self_send > largest_self_send) in_step.clear();
    largest_self_send = std::max(largest_self_send, kernel.largest_self_send);
  }
}

/// The stale runs in order, with those of one kernel joined.
std::vector<LoggedRun> joined_stale_runs(std::span<const Kernel> kernels) {
  std::vector<LoggedRun> all;
  for (const Kernel& kernel : kernels) std::ranges::copy(kernel.runs, std::back_inserter(all));
  std::ranges::sort(all, {}, &LoggedRun::start);
  std::vector<LoggedRun> joined;
  for (const LoggedRun& run : all) {
    if (joined.empty() || (run.start >= joined.back().end && run.start > joined.back().start)) {
      joined.push_back(run);
    }
    joined.back().end = std::max(joined.back().end, run.end);
  }
  return joined;
}

/// Small calls have only stale channels. If channel 0 reported exactly as many runs between two
/// timed kernels as there were kernels, they belong to those in order. At the log's end, one run is
/// still to come for each send that the host skipped.
void hand_back_stale_runs(std::span<const Kernel> kernels) {
  const std::vector<LoggedRun> stale = joined_stale_runs(kernels);
  int skipped = 0;
  for (const Kernel& kernel : kernels) skipped += kernel.self_sends;
  const auto is_timed = [](const Kernel& kernel) { return kernel.end().has_value(); };
  const auto uses_channel_0 = [](const Kernel& kernel) {
    return kernel.is_one_collective() || kernel.self_sends == 1;
  };
  for (auto timed = std::ranges::find_if(kernels, is_timed); timed != kernels.end();) {
    const auto next = std::find_if(timed + 1, kernels.end(), is_timed);
    const std::span gap(timed + 1, next);
    const bool is_last = next == kernels.end();
    const auto first = std::ranges::lower_bound(stale, *timed->end(), {}, &LoggedRun::start);
    const auto last =
        is_last ? stale.end() : std::ranges::upper_bound(stale, next->start(), {}, &LoggedRun::end);
    timed = next;
    constexpr int times_kept_by_nccl = 64;
    const bool is_countable = is_last ? skipped < times_kept_by_nccl &&
                                            std::ranges::all_of(gap, &Kernel::is_one_collective)
                                      : std::ranges::all_of(gap, uses_channel_0);
    if (!is_countable || last - first != std::ssize(gap) - (is_last ? skipped : 0)) continue;
    for (std::ptrdiff_t i = 0; i < last - first; ++i) {
      if (!gap[i].is_one_collective()) continue;
      gap[i].calls.front()->start = first[i].start;
      gap[i].calls.front()->end = first[i].end;
    }
  }
  for (const Kernel& kernel : kernels.subspan(1)) {
    for (LoggedCall* call : kernel.calls) {
      if (!call->end) drop_times(*call);
    }
  }
}

void count_untimed_calls(CaptureLog& log, std::int64_t release) {
  // An all-to-all takes its time from any of its sends.
  std::set<std::int64_t> skipping;
  std::set<std::int64_t> timed;
  for (const LoggedCall& call : log.calls) {
    if (is_to_self(log, call)) skipping.insert(call.issuer);
    if (call.is_message() && call.end) timed.insert(call.issuer);
  }
  for (const LoggedCall& call : log.calls) {
    if (call.is_dropped || call.end || is_to_self(log, call) ||
        (call.is_message() && skipping.contains(call.issuer) && timed.contains(call.issuer))) {
      continue;
    }
    if (call.is_only_asked) {
      ++log.notes["records of calls whose kernel NCCL did not report, which have no times"];
    } else if (release < 22'600) {
      ++log.notes["records of calls without times, which NCCL gives from 2.26"];
    } else if (call.untimed == Untimed::for_graphs) {
      ++log.notes[fmt::format(
          "records of calls without times, so as not to slow CUDA graphs; {} times them",
          flag::time_graphs)];
    } else if (call.untimed == Untimed::out_of_step) {
      ++log.notes["records of calls without times, since NCCL reported those of earlier calls"];
    }
  }
}

}  // namespace
}  // namespace nccl_times

void settle_nccl_times(CaptureLog& log) {
  using namespace nccl_times;
  const std::int64_t release = release_of(log);
  drop_launched_asks(log);
  mark_lost_counters(log, release);
  if (release >= 22'700 && release < 23'100) {
    for (const std::vector<Kernel>& kernels : kernels_out_of_step(log)) {
      if (kernels.empty()) continue;
      log.version == 1 ? untangle_mixed_runs(kernels, log) : hand_back_stale_runs(kernels);
    }
  }
  log.runs = {};
  count_untimed_calls(log, release);
}

}  // namespace collsim::traces
