#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "collsim/capture/plugins/log.hpp"

namespace collsim::capture::nccl {

struct Communicator {
  int device = -1;
  int group = -1;  ///< its number in the log, once it is described there
};

struct Identity {
  const char* name;
  std::uint64_t hash;
  int size;  ///< 0 before version 4
  int place;
};

/// In NCCL's own words.
struct Call {
  const char* function;
  std::size_t count;
  const char* data_type;
  int peer;
};

/// Writes down what NCCL reports. Calls come from the program's threads, or from CUDA's when a
/// graph replays, and their channels from each communicator's proxy thread.
class Recorder {
 public:
  /// This process's own. It is never destroyed, since NCCL's threads can outlive `main`.
  static Recorder& open();
  /// The same, once it is open.
  static Recorder& current();

  /// On the thread that creates it, whose GPU it takes.
  static Communicator* create_communicator();
  /// Does nothing the second time.
  void describe(Communicator& communicator, const Identity& identity);

  std::int64_t start_launch();
  /// The call's number. Without a launch, the call has only been asked for.
  std::int64_t add_call(const Communicator& communicator, std::optional<std::int64_t> launch,
                        const Call& call);

  /// Without the GPU's times, those of the proxy thread's reports are taken.
  void start_channel(std::int64_t call, std::optional<Nanoseconds> time);
  void time_channel(std::int64_t call, Nanoseconds end);
  void stop_channel(std::int64_t call);

 private:
  struct Running {
    int channels = 0;
    Nanoseconds start = 0;
    Nanoseconds end = 0;
    bool is_on_host_clock = false;
  };

  Recorder();

  std::mutex mutex_;
  Log log_;
  int groups_ = 0;
  std::int64_t launches_ = 0;
  std::int64_t calls_ = 0;
  std::unordered_map<std::int64_t, Running> running_;
};

}  // namespace collsim::capture::nccl
