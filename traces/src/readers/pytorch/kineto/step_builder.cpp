#include "readers/pytorch/kineto/step_builder.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "collsim/traces/delay.hpp"
#include "readers/pytorch/kineto/kernel_calls.hpp"

namespace collsim::traces::profiler {
namespace {

// All in microseconds.
constexpr double rounding = 1;      ///< older files have whole ones
constexpr double back_to_back = 5;  ///< a gap that every kernel has, and is counted as its own
constexpr double longest_wake_up =
    50;  ///< from the end of something to the start of what awaited it
constexpr double longest_unblocked_call = 200;
constexpr double never = std::numeric_limits<double>::infinity();

/// Operations that start and end together: one, or a batch of sends and receives.
struct Piece {
  int first = 0;
  int count = 1;
  double end = 0;
  std::int64_t correlation = -1;
};

struct HostThread {
  int stream = -1;  ///< in the program
  bool matters = false;
  std::optional<Piece> last;
  /// Where it last launched other work than NCCL's, which is taken to be its current stream.
  std::optional<int> current_stream;
  double last_nccl_launch = -never;
  std::vector<Piece> awaited_calls;  ///< by the next work that it launches
};

struct DeviceStream {
  int stream = -1;  ///< in the program, as is the next
  int delays = -1;
  std::vector<Piece> issued;
  std::optional<Piece> last_call;
  std::vector<Piece> awaited;  ///< by its next work, as recorded
};

class StepBuilder {
 public:
  explicit StepBuilder(const Events& events)
      : events_(events), threads_(events.threads.size()), streams_(events.streams.size()) {
    recording_.ranks.emplace_back();
    for (const DeviceWork& work : events.work) {
      if (work.correlation >= 0) first_work_.emplace(work.correlation, &work);
      origin_ = std::min(origin_, work.start);
    }
    for (const RuntimeCall& call : events.calls) {
      if (!first_work_.contains(call.correlation)) continue;
      launches_.emplace(call.correlation, &call);
      threads_[call.thread].matters = true;
      origin_ = std::min(origin_, call.start);
    }
    if (events.steps) origin_ = std::min(origin_, events.steps->start);
    records_stream_waits_ = std::ranges::any_of(
        events.waits, [](const auto& wait) { return wait.second.waiting_stream.has_value(); });
  }

  /// Goes through everything in the order in which the host issued it. Nothing can wait for what is
  /// issued later, so no cycle can arise.
  Recording build() {
    auto call = events_.calls.begin();
    const auto add_calls_until = [&](double time) {
      for (; call != events_.calls.end() && call->start <= time; ++call) add_call(*call);
    };
    for (const auto& [time, work] : work_by_issue()) {
      add_calls_until(time);
      add_work(*work);
    }
    // What follows the last step is the profiler's own closing synchronisation.
    add_calls_until(events_.steps ? events_.steps->end : never);
    if (events_.steps) {
      advance(events_.step_thread, events_.steps->end, "end of step");
      measure_step(*events_.steps);
    }
    return std::move(recording_);
  }

 private:
  Program& program() { return recording_.ranks.front().program; }

  /// ProfilerStep is the host's. A GPU that runs behind it is part of the step all the same.
  void measure_step(Span steps) {
    double end = steps.end;
    for (const DeviceWork& work : events_.work) end = std::max(end, work.end);
    program().measured_step = microseconds(end - origin_);
    if (end - origin_ > 1.01 * (steps.end - steps.start)) {
      ++recording_
            .notes["ranks whose GPU works outside ProfilerStep, measured to the end of that work"];
    }
  }

  const RuntimeCall* launch_of(const DeviceWork& work) const {
    const auto found = launches_.find(work.correlation);
    return found == launches_.end() ? nullptr : found->second;
  }

  std::vector<std::pair<double, const DeviceWork*>> work_by_issue() const {
    std::vector<std::pair<double, const DeviceWork*>> order(events_.work.size());
    std::vector<double> next_issues(streams_.size(), never);
    for (std::size_t i = order.size(); i-- > 0;) {
      const DeviceWork& work = events_.work[i];
      const RuntimeCall* launch = launch_of(work);
      double& issue = next_issues[work.stream];
      issue = std::min(issue, launch != nullptr ? launch->start : work.start);
      order[i] = {issue, &work};
    }
    std::ranges::sort(order);
    return order;
  }

  int stream_for(int& index, const std::string& name, bool is_host) {
    if (index < 0) {
      index = static_cast<int>(program().streams.size());
      program().streams.push_back({name, is_host});
    }
    return index;
  }

  Operation timed(std::string name, int stream, Span span, std::span<const Piece> after) const {
    Operation operation{.name = std::move(name),
                        .stream = stream,
                        .duration = microseconds(span.end - span.start),
                        .start = microseconds(span.start - origin_)};
    for (const Piece& piece : after) {
      for (int i = piece.first; i < piece.first + piece.count; ++i) {
        if (std::ranges::count(operation.after, i) == 0) operation.after.push_back(i);
      }
    }
    return operation;
  }

  Piece add(Operation operation, double end) {
    program().operations.push_back(std::move(operation));
    return {.first = static_cast<int>(program().operations.size()) - 1, .end = end};
  }

  static double latest_end(std::span<const Piece> pieces, double least) {
    for (const Piece& piece : pieces) least = std::max(least, piece.end);
    return least;
  }

  /// Adds a thread's own time up to `until`, counted from the end of `after`.
  Piece add_host_time(int index, double until, const char* name, std::span<const Piece> after) {
    HostThread& thread = threads_[index];
    const double start = latest_end(after, thread.last ? thread.last->end : origin_);
    const Span span{start, std::max(start, until)};
    const int stream = stream_for(thread.stream, events_.threads[index], true);
    return *(thread.last = add(timed(name, stream, span, after), span.end));
  }

  /// Threads take turns, as the main and autograd threads do: what another did in the meantime,
  /// waiting included, is not this one's own time.
  Piece advance(int index, double until, const char* name) {
    const std::optional<Piece>& own = threads_[index].last;
    std::vector<Piece> turns;
    for (const HostThread& other : threads_) {
      if (other.last && other.last->end > (own ? own->end : origin_) && other.last->end <= until) {
        turns.push_back(*other.last);
      }
    }
    return add_host_time(index, until, name, turns);
  }

  /// Adds the work that ended during `idle`, so shortly before its end as to have ended it.
  void add_wakers(Span idle, std::vector<Piece>& after) const {
    for (const DeviceStream& stream : streams_) {
      const auto next =
          std::ranges::upper_bound(stream.issued, idle.end + rounding, {}, &Piece::end);
      if (next == stream.issued.begin()) continue;
      if (next[-1].end > std::max(idle.start, idle.end - longest_wake_up))
        after.push_back(next[-1]);
    }
  }

  /// Adds a guessed dependency, unless the record shows that it did not hold.
  static void add_if_ended(const Piece& piece, double time, std::vector<Piece>& after) {
    if (piece.end <= time + rounding) after.push_back(piece);
  }

  void add_last_of(std::optional<int> stream, double time, std::vector<Piece>& after) const {
    if (stream && !streams_[*stream].issued.empty()) {
      add_if_ended(streams_[*stream].issued.back(), time, after);
    }
  }

  void add_recorded(const RecordedWait& wait, std::vector<Piece>& after) const {
    const std::vector<Piece>& issued = streams_[wait.awaited_stream].issued;
    const auto next = std::ranges::lower_bound(issued, wait.before, {}, &Piece::correlation);
    if (next != issued.begin()) after.push_back(next[-1]);
  }

  void note_stream_wait(const RuntimeCall& call) {
    if (const auto wait = events_.waits.find(call.correlation); wait != events_.waits.end()) {
      const std::optional<int> waiting = wait->second.waiting_stream;
      if (waiting) add_recorded(wait->second, streams_[*waiting].awaited);
      return;
    }
    // Those made while a call is issued order NCCL's own stream. The others are for its result.
    if (span_around(events_, call, false) != nullptr || span_around(events_, call, true) != nullptr)
      return;
    std::vector<Piece>& awaited = threads_[call.thread].awaited_calls;
    awaited.clear();
    for (const DeviceStream& stream : streams_) {
      if (stream.last_call) awaited.push_back(*stream.last_call);
    }
  }

  /// The device's work that a call did not return before.
  std::vector<Piece> blockers_of(const RuntimeCall& call) const {
    std::vector<Piece> after;
    const auto wait = events_.waits.find(call.correlation);
    if (call.role == CallRole::device_sync) {
      for (int stream = 0; stream < std::ssize(streams_); ++stream)
        add_last_of(stream, call.end, after);
    } else if (call.role == CallRole::stream_sync && wait != events_.waits.end()) {
      add_recorded(wait->second, after);
    } else if (call.role == CallRole::stream_sync) {
      add_last_of(threads_[call.thread].current_stream, call.end, after);
      for (const Piece& piece : threads_[call.thread].awaited_calls)
        add_if_ended(piece, call.end, after);
    }
    // Any call can block: a launch into a full queue, or cudaFree.
    if (call.role == CallRole::stream_sync || call.end - call.start > longest_unblocked_call) {
      add_wakers(call, after);
    }
    return after;
  }

  static bool waits_for_copy(const RuntimeCall& call, const DeviceWork& work) {
    return (call.role == CallRole::blocking_copy || work.is_pageable_copy) &&
           work.end <= call.end + rounding;
  }

  void add_call(const RuntimeCall& call) {
    if (call.role == CallRole::stream_wait) note_stream_wait(call);
    if (!threads_[call.thread].matters) return;
    const auto found = first_work_.find(call.correlation);
    const DeviceWork* work = found == first_work_.end() ? nullptr : found->second;
    if (work != nullptr && waits_for_copy(call, *work)) {
      launched_[call.correlation] = advance(call.thread, call.start, "launch");
      return;
    }
    // Work can start before its launch returns.
    const double until = work != nullptr ? std::clamp(work->start, call.start, call.end) : call.end;
    RuntimeCall blocked = call;
    blocked.end = until;
    const std::vector<Piece> blockers = blockers_of(blocked);
    if (!blockers.empty()) {
      advance(call.thread, call.start, "host");
      add_host_time(call.thread, until, "synchronise", blockers);
    }
    if (work != nullptr) launched_[call.correlation] = advance(call.thread, until, "launch");
  }

  /// What work waited for on other streams, by PyTorch's habits: a call waits for the current
  /// stream, and the current stream for the calls before a stream wait.
  void add_habitual_waits(const DeviceWork& work, HostThread& thread, std::vector<Piece>& after) {
    if (work.is_nccl) {
      if (!records_stream_waits_) add_last_of(thread.current_stream, work.start, after);
      return;
    }
    thread.current_stream = work.stream;
    for (const Piece& piece : std::exchange(thread.awaited_calls, {}))
      add_if_ended(piece, work.start, after);
  }

  void add_work(const DeviceWork& work) {
    DeviceStream& stream = streams_[work.stream];
    const RuntimeCall* launch = launch_of(work);
    std::vector<Piece> after = std::exchange(stream.awaited, {});
    const auto launched = launched_.find(work.correlation);
    if (launched != launched_.end()) after.push_back(launched->second);
    if (launch != nullptr) add_habitual_waits(work, threads_[launch->thread], after);
    if (launch == nullptr) ++recording_.notes["kernels and copies whose launch is not recorded"];
    const double free = stream.issued.empty() ? origin_ : stream.issued.back().end;
    if (const double ready = latest_end(after, free); work.start - ready > back_to_back) {
      add_wakers({ready, work.start}, after);
    }
    const std::vector<TorchCall> calls = calls_of(work, launch);
    Span span{std::min(latest_end(after, free), work.start), work.end};
    if (work.start - span.start > (calls.empty() ? back_to_back : 0)) {
      if (!stream.issued.empty()) after.push_back(stream.issued.back());
      const int delays =
          stream_for(stream.delays, "delays of " + events_.streams[work.stream], true);
      after = {
          add(timed(std::string(delay_name), delays, {span.start, work.start}, after), work.start)};
      span.start = work.start;
    }
    Operation operation = timed(
        work.name, stream_for(stream.stream, events_.streams[work.stream], false), span, after);
    const Piece piece{static_cast<int>(program().operations.size()),
                      std::max(static_cast<int>(calls.size()), 1), work.end, work.correlation};
    for (const TorchCall& call : calls) {
      operation.communication.joins_next = &call != &calls.back();
      add_torch_call(call, operation, recording_);
    }
    if (calls.empty()) add(std::move(operation), work.end);
    stream.issued.push_back(piece);
    if (work.is_nccl) stream.last_call = piece;
    if (launched != launched_.end() && waits_for_copy(*launch, work)) {
      add_host_time(launch->thread, launch->end, "synchronise", {&piece, 1});
    }
  }

  std::vector<TorchCall> calls_of(const DeviceWork& work, const RuntimeCall* launch) {
    if (!work.is_nccl) return {};
    const double previous =
        launch == nullptr ? -never
                          : std::exchange(threads_[launch->thread].last_nccl_launch, launch->start);
    std::vector<TorchCall> calls = calls_of_kernel(events_, work, launch, previous);
    if (calls.empty()) {
      ++recording_
            .notes[work.name.starts_with("c10d::")
                       ? "sends and receives whose peer is not recorded, kept at their time"
                       : "NCCL kernels whose call or peer is not recorded, kept at their time"];
      recording_.records["sendrecv"].add(std::nullopt, microseconds(work.end - work.start));
    }
    return calls;
  }

  const Events& events_;
  Recording recording_;
  double origin_ = never;
  bool records_stream_waits_ = false;
  std::vector<HostThread> threads_;
  std::vector<DeviceStream> streams_;
  // All three by correlation. A CUDA graph's launch has much work.
  std::unordered_map<std::int64_t, const DeviceWork*> first_work_;
  std::unordered_map<std::int64_t, const RuntimeCall*> launches_;
  std::unordered_map<std::int64_t, Piece> launched_;
};

}  // namespace

Recording build_step(const Events& events) {
  return StepBuilder(events).build();
}

}  // namespace collsim::traces::profiler
