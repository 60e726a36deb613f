#pragma once

#include <atomic>
#include <memory>

#include "collsim/replay/protocol/channel.hpp"
#include "collsim/replay/protocol/invitation.hpp"

namespace collsim::replay {

/// Where the working thread stands, for the thread that reports it, and the order to give up.
class Heartbeat {
 public:
  void tick() { ticks_.fetch_add(1, std::memory_order_relaxed); }
  void enter(int step) {
    step_.store(step, std::memory_order_relaxed);
    tick();
  }
  /// Compute of this length has begun, during which nothing else need move.
  void expect(Seconds compute) { busy_until_ = (now() + compute).count(); }

  Position report() {
    if (now().count() < busy_until_) tick();
    return {ticks_, step_};
  }

  void cancel() { is_cancelled_ = true; }
  /// Every wait that can be broken off calls it.
  void throw_if_cancelled() const {
    if (is_cancelled_) throw RuntimeFailure("the job was aborted");
  }

 private:
  std::atomic<std::int64_t> ticks_ = 0;
  std::atomic<int> step_ = Position::before_steps;
  std::atomic<double> busy_until_ = 0;
  std::atomic<bool> is_cancelled_ = false;
};

/// A communication library with its memory and its clock. One thread makes every call, and a
/// failure is an exception. A `rank` counts from the process's first.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// A library that links its processes by itself may know better than the launcher's variables.
  virtual Meeting meet(Meeting own) { return own; }
  virtual ProcessShape open(const WorkerOptions& options) = 0;

  /// What the members of a new communicator must share, from one of them.
  virtual std::string make_id() { return {}; }
  virtual void connect(int first_rank, const NewCommunicator& communicator) = 0;

  /// Gives each rank a zeroed buffer of at least this size.
  virtual void reserve(Bytes size) = 0;
  virtual void write(int rank, Bytes offset, std::span<const std::byte> bytes) = 0;
  virtual void read(int rank, Bytes offset, std::span<std::byte> bytes) = 0;

  /// Runs one step's transfers to their end, whatever they wait for in their script.
  virtual void run_step(std::span<const Batch> step) = 0;
  /// The script stays in place until the next one is loaded.
  virtual void load(const Script& script) = 0;
  /// Lines all of the job's ranks up, and runs the script.
  virtual Timings run(const RunOptions& options) = 0;

  /// Called now and then between tasks.
  virtual void idle() {}
  virtual void close() = 0;
  /// Stops whatever still runs. The process exits next.
  virtual void abort() = 0;
  /// False if a wait cannot be broken off, so that only exiting ends it.
  virtual bool can_be_cancelled() const = 0;
};

/// Each backend defines it.
std::unique_ptr<Backend> make_backend(Heartbeat& heartbeat);

using BackendFactory = decltype(&make_backend);

/// The whole life of a backend's program:
/// START_SECONDS [--address=HOST:PORT] [--invitation-file=PATH]... [KEY=VALUE]...
[[noreturn]] void run_worker(std::span<char* const> arguments, BackendFactory make);

}  // namespace collsim::replay
