#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "capture/plugins/log.hpp"
#include "capture/plugins/nccl_counters.hpp"

namespace collsim::capture::nccl {

struct Communicator {
  WorkCounters counters;
  int device = -1;
  int group = -1;  ///< its number in the log, once it is described there
  int place = 0;
  bool is_untimed = false;  ///< as the log has been told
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
  int message_channels = 0;  ///< 0 for a collective
};

/// A call's run on one channel.
struct ChannelRun {
  std::int64_t call;
  bool is_message;
  int channel;
  std::optional<Nanoseconds> start;  ///< without the GPU's time, that of the report is taken
};

/// Writes down what NCCL reports. Calls come from the program's threads, or from CUDA's when a
/// graph replays, and their channels from each communicator's proxy thread.
class Recorder {
 public:
  /// This process's own. It is never destroyed, since NCCL's threads can outlive `main`.
  static Recorder& open();
  /// The same, once it is open.
  static Recorder& current();

  /// On the thread that creates it, whose GPU it takes. It lasts, since a shared proxy may outlive
  /// it.
  Communicator* create_communicator(int interface);
  /// Does nothing the second time.
  void describe(Communicator& communicator, const Identity& identity);

  std::int64_t start_launch();
  /// The call's number. Without a launch, the call has only been asked for.
  std::int64_t add_call(Communicator& communicator, std::optional<std::int64_t> launch,
                        const Call& call);

  /// The number of a call that a graph captures, for each of its replays to give.
  std::int64_t add_graph_call(Communicator& communicator, const char* function);
  void add_replay(std::int64_t graph_call);
  void note_graph(std::string_view what);

  /// A number for the run's other events, or nothing if they are of no use.
  std::optional<std::int64_t> start_channel(Communicator& communicator, const ChannelRun& run);
  void time_channel(std::int64_t run, Nanoseconds end);
  void stop_channel(std::int64_t run);

 private:
  struct Running {
    int channels = 0;
    Nanoseconds start = 0;
    Nanoseconds end = 0;
    bool is_on_host_clock = false;
  };

  Recorder();

  void mark_untimed(Communicator& communicator, std::string_view why);

  std::mutex mutex_;
  int release_;  ///< such as 22809, or -1
  Log log_;
  std::deque<Communicator> communicators_;
  std::vector<bool> has_replayed_;
  int groups_ = 0;
  std::int64_t launches_ = 0;
  std::int64_t calls_ = 0;
  std::unordered_map<std::int64_t, Running> running_;
};

}  // namespace collsim::capture::nccl
