#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "capture/plugins/log.hpp"
#include "capture/plugins/mpi_library.hpp"

namespace collsim::capture::mpi {

/// A communicator, as the log knows it.
struct Group {
  int number = -1;  ///< -1 for an intercommunicator, whose calls are only counted
  int size = 0;
  int place = 0;
};

struct Payload {
  std::int64_t bytes = -1;  ///< -1 if this rank cannot know
  std::string_view type = "int8";
};

Payload payload_of(std::int64_t count, MPI_Datatype type);

struct Call {
  std::string_view verb;
  Payload payload;
  int peer = 0;
  int tag = 0;
  std::vector<std::int64_t> splits;
};

/// A call that is in the log.
struct Posted {
  std::int64_t number;
  Nanoseconds time;
  bool is_receive;
};

/// A call that has ended. A receive has a status.
struct Ended {
  Posted call;
  const MPI_Status* status;
};

class Recorder {
 public:
  /// After MPI_Init, and before MPI_Finalize.
  static void start();
  static void finish();

  Nanoseconds now() const { return log_.now(); }

  /// Describes it in the log the first time. Members number the communicators that they share in
  /// the order in which they meet them, so this is called where one is created.
  Group group_of(MPI_Comm communicator);

  /// Nothing if the call is not recorded.
  std::optional<Posted> post(const Group& group, const Call& call);
  /// For a call that failed.
  void drop(const Posted& call);
  /// The thread has waited, since `begin`, for these.
  void end(Nanoseconds begin, std::span<const Ended> calls);
  void skip(std::string_view function);

  void hold(MPI_Request request, const Posted& call);
  std::optional<Posted> release(MPI_Request request);

  /// Persistent requests.
  void prepare(MPI_Request request, const Group& group, const Call& call);
  void restart(MPI_Request before, MPI_Request request);
  void forget(MPI_Request request);

  /// Matched probes. The receive that follows names no communicator.
  void match(MPI_Message message, const Group& group);
  std::optional<Group> take(MPI_Message message);

 private:
  Recorder(int rank, int ranks);
  Group describe(MPI_Comm communicator);

  std::mutex mutex_;
  Log log_;
  int world_size_;
  int attribute_ = 0;
  int groups_ = 0;
  std::int64_t calls_ = 0;
  std::map<std::string, int> copies_;  ///< how many communicators had these members
  /// Sends that end at once all share one request.
  std::multimap<MPI_Request, Posted> held_;
  std::map<MPI_Request, std::pair<Group, Call>> prepared_;
  std::map<MPI_Message, Group> matched_;
  std::vector<std::int64_t> numbers_;
};

/// Spans a wrapper. What the library calls of itself meanwhile is not the program's doing.
class Scope {
 public:
  Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  explicit operator bool() const { return recorder_ != nullptr; }
  Recorder* operator->() const { return recorder_; }

 private:
  Recorder* recorder_;
};

/// Records the call that `run` makes, as `describe` gives it for the communicator's group. It
/// blocks unless it has a request. The call is logged first, so that a hang shows where it is.
template <typename Describe, typename Run>
int record(MPI_Comm communicator, const MPI_Request* request, Describe describe, Run run,
           const MPI_Status* status = nullptr) {
  const Scope scope;
  if (!scope || communicator == MPI_COMM_NULL) return run();
  const Group group = scope->group_of(communicator);
  const auto posted = scope->post(group, group.number < 0 ? Call{} : describe(group));
  const int result = run();
  if (!posted) return result;
  if (result != MPI_SUCCESS) {
    scope->drop(*posted);
  } else if (request != nullptr) {
    scope->hold(*request, *posted);
  } else {
    scope->end(posted->time, std::array{Ended{*posted, status}});
  }
  return result;
}

}  // namespace collsim::capture::mpi
