#include <set>

#include "readers/capture/capture_ranks.hpp"
#include "readers/rank_writer.hpp"

namespace collsim::traces {
namespace {

class MpiRankBuilder {
 public:
  explicit MpiRankBuilder(const CaptureLog& log)
      : log_(log), writer_(log.path), started_(log.calls.size()), blocks_(log.calls.size()) {
    for (const LoggedWait& wait : log.waits) {
      if (wait.calls.size() != 1) continue;
      const LoggedCall& call = log.calls[wait.calls.front()];
      blocks_[wait.calls.front()] = call.posted == wait.begin && call.issuer == wait.thread;
    }
  }

  RecordedRank build() {
    std::size_t posted = 0;
    for (const LoggedWait& wait : log_.waits) {
      while (posted < wait.calls_before) post(posted++);
      finish(wait);
    }
    while (posted < log_.calls.size()) post(posted++);
    // Past lost calls, the time is not compute.
    if (log_.end && !log_.has_lost_calls) {
      compute_until(thread_for(0), *log_.end);
      writer_.rank().program.measured_step = *log_.end;
    }
    return std::move(writer_.rank());
  }

 private:
  struct Thread {
    int stream;
    LogTime clock{};
    LogTime computed{};
    std::vector<int> awaited;  ///< what its next operation comes after
    std::set<int> free_streams;
  };

  struct Started {
    int operation = -1;
    LogTime computed{};  ///< by its thread, before it
  };

  Thread& thread_for(std::int64_t number) {
    const auto found = threads_.find(number);
    if (found != threads_.end()) return found->second;
    const int stream = writer_.stream(number == 0 ? "main" : fmt::format("thread {}", number));
    return threads_.emplace(number, Thread{stream}).first->second;
  }

  int compute_until(Thread& thread, LogTime time) {
    const LogTime length = std::max(time - thread.clock, LogTime());
    const int added = writer_.add({.stream = thread.stream,
                                   .after = std::exchange(thread.awaited, {}),
                                   .duration = length,
                                   .start = thread.clock});
    thread.clock += length;
    thread.computed += length;
    return added;
  }

  /// A nonblocking call has a stream to itself until it has been waited for.
  int free_stream(Thread& thread) {
    std::set<int>& free = thread.free_streams;
    if (free.empty()) return writer_.stream(fmt::format("request {}", ++request_streams_));
    return free.extract(free.begin()).value();
  }

  void post(std::size_t number) {
    const LoggedCall& call = log_.calls[number];
    if (call.is_dropped) return;
    Thread& thread = thread_for(call.issuer);
    const int before = compute_until(thread, call.posted);
    Operation operation = call.operation();
    if (call.end) operation.duration = *call.end - call.posted;
    // A buffered send's end says nothing of when its receive ended, so it must not align clocks.
    if (!call.is_buffered) operation.start = call.posted;
    if (blocks_[number] && !call.is_buffered) {
      operation.stream = thread.stream;
    } else {
      operation.stream = call.is_buffered ? writer_.peer_stream(operation) : free_stream(thread);
      operation.after = {before};
    }
    started_[number] = {writer_.add(std::move(operation)), thread.computed};
    writer_.rank().sequences.emplace_hint(writer_.rank().sequences.end(),
                                          started_[number].operation, call.sequence);
  }

  void finish(const LoggedWait& wait) {
    Thread& thread = thread_for(wait.thread);
    std::vector<int> awaited;
    for (const int number : wait.calls) {
      const LoggedCall& call = log_.calls[number];
      if (call.is_dropped) continue;
      if (blocks_[number]) {
        if (!call.is_buffered) thread.clock = wait.end;
        return;
      }
      Operation& operation = writer_.rank().program.operations[started_[number].operation];
      // Behind compute, a call may have ended long before the thread asked.
      const LogTime computed =
          thread.computed - started_[number].computed + (wait.begin - thread.clock);
      if (call.issuer != wait.thread || 10 * Seconds(computed) > wait.end - call.posted) {
        operation.duration.reset();
      }
      if (call.is_buffered) continue;
      awaited.push_back(started_[number].operation);
      thread.free_streams.insert(operation.stream);
    }
    // A wait for no call is a probe. One for buffered or dropped calls alone is the thread's work.
    if (awaited.empty() && !wait.calls.empty()) return;
    if (wait.begin > thread.clock) compute_until(thread, wait.begin);
    thread.awaited.insert(thread.awaited.end(), awaited.begin(), awaited.end());
    thread.clock = wait.end;
  }

  const CaptureLog& log_;
  RankWriter writer_;
  std::vector<Started> started_;  ///< by call
  std::vector<bool> blocks_;      ///< by call
  std::map<std::int64_t, Thread> threads_;
  int request_streams_ = 0;
};

}  // namespace

RecordedRank rank_of_mpi_log(const CaptureLog& log) {
  return MpiRankBuilder(log).build();
}

}  // namespace collsim::traces
