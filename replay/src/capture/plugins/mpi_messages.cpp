// Sends and receives, and the waits and tests that end nonblocking calls of every kind.

#include <algorithm>

#include "capture/plugins/mpi_recorder.hpp"

namespace collsim::capture::mpi {
namespace {

auto message(std::string_view verb, int count, MPI_Datatype type, int peer, int tag) {
  return [=](const Group&) { return Call{verb, payload_of(count, type), peer, tag}; };
}

/// A receive's source, tag and size are known only from its status, so it always gets one.
class Status {
 public:
  explicit Status(MPI_Status* given) : status_(given == MPI_STATUS_IGNORE ? &own_ : given) {}
  Status(const Status&) = delete;
  Status& operator=(const Status&) = delete;
  ~Status() = default;

  MPI_Status* get() const { return status_; }

 private:
  MPI_Status own_{};
  MPI_Status* status_;
};

template <typename Describe, typename Run>
int prepare(MPI_Comm communicator, const MPI_Request* request, Describe describe, Run run) {
  const Scope scope;
  const int result = run();
  if (scope && result == MPI_SUCCESS) {
    const Group group = scope->group_of(communicator);
    scope->prepare(*request, group, describe(group));
  }
  return result;
}

/// `run` takes the status to fill.
template <typename Send, typename Receive, typename Run>
int exchange(MPI_Comm communicator, Send send, Receive receive, MPI_Status* given, Run run) {
  const Scope scope;
  if (!scope || communicator == MPI_COMM_NULL) return run(given);
  const Status status(given);
  const Group group = scope->group_of(communicator);
  std::array<Ended, 2> halves{};
  std::size_t count = 0;
  for (const Call& half : {receive(group), send(group)}) {
    if (const auto posted = scope->post(group, half)) halves[count++] = {*posted, status.get()};
  }
  const int result = run(status.get());
  const auto posted = std::span(halves).first(count);
  if (result != MPI_SUCCESS) {
    for (const Ended& half : posted) scope->drop(half.call);
  } else if (count > 0) {
    scope->end(posted.back().call.time, posted);
  }
  return result;
}

/// Time in a blocking probe is waiting, and no compute.
template <typename Run>
int probe(MPI_Comm communicator, const MPI_Message* matched, Run run) {
  const Scope scope;
  if (!scope) return run();
  const Nanoseconds begin = scope->now();
  const int result = run();
  if (result != MPI_SUCCESS) return result;
  scope->end(begin, {});
  if (matched != nullptr) scope->match(*matched, scope->group_of(communicator));
  return result;
}

std::optional<Posted> post_matched(const Scope& scope, MPI_Message matched, int count,
                                   MPI_Datatype type) {
  const auto group = scope ? scope->take(matched) : std::nullopt;
  if (!group) return std::nullopt;
  return scope->post(*group, {"recv", payload_of(count, type), MPI_ANY_SOURCE, MPI_ANY_TAG});
}

/// Spans a wait or a test. It keeps the requests' handles, which the library overwrites.
class Completion {
 public:
  Completion(int count, const MPI_Request* requests, MPI_Status* given, int statuses)
      : statuses_(given) {
    if (!scope_ || count <= 0 || requests == nullptr) return;
    // A program may poll millions of times, so the room is kept.
    thread_local Room room;
    room_ = &room;
    room.requests.assign(requests, requests + count);
    room.ended.clear();
    if (given == MPI_STATUSES_IGNORE) {
      room.statuses.resize(statuses);
      statuses_ = room.statuses.data();
    }
    begin_ = scope_->now();
  }

  MPI_Status* statuses() const { return statuses_; }

  /// Each of these returns `result`.
  int ended_all(int result, const int* flag = nullptr) {
    if (!has_ended(result, flag)) return result;
    for (int i = 0; i < std::ssize(room_->requests); ++i) note(i, i);
    return write(result);
  }
  int ended_one(int result, const int* index, const int* flag = nullptr) {
    if (!has_ended(result, flag) || *index == MPI_UNDEFINED) return result;
    note(*index, 0);
    return write(result);
  }
  int ended_some(int result, const int* count, const int* indices) {
    if (!has_ended(result, nullptr) || *count == MPI_UNDEFINED) return result;
    for (int i = 0; i < *count; ++i) note(indices[i], i);
    return write(result);
  }

 private:
  struct Room {
    std::vector<MPI_Request> requests;
    std::vector<MPI_Status> statuses;
    std::vector<Ended> ended;
  };

  bool has_ended(int result, const int* flag) const {
    if (room_ == nullptr) return false;
    if (result == MPI_SUCCESS) return flag == nullptr || *flag != 0;
    // After an error it is unclear which of them ended, and their handles may be used again.
    for (MPI_Request request : room_->requests) {
      if (const auto call = scope_->release(request)) scope_->drop(*call);
    }
    return false;
  }

  void note(int request, int status) {
    if (const auto call = scope_->release(room_->requests[request])) {
      room_->ended.push_back({*call, &statuses_[status]});
    }
  }

  int write(int result) const {
    if (!room_->ended.empty()) scope_->end(begin_, room_->ended);
    return result;
  }

  Scope scope_;
  Room* room_ = nullptr;
  MPI_Status* statuses_;
  Nanoseconds begin_ = 0;
};

}  // namespace
}  // namespace collsim::capture::mpi

using namespace collsim::capture::mpi;

/// Wraps one mode of sending: blocking, nonblocking and persistent.
#define COLLSIM_SEND(blocking, nonblocking, persistent, verb)                                \
  COLLSIM_WRAP(blocking, const void* in, int count, MPI_Datatype type, int peer, int tag,    \
               MPI_Comm comm) {                                                              \
    return record(comm, nullptr, message(verb, count, type, peer, tag),                      \
                  [&] { return COLLSIM_REAL(blocking)(in, count, type, peer, tag, comm); }); \
  }                                                                                          \
  COLLSIM_WRAP(nonblocking, const void* in, int count, MPI_Datatype type, int peer, int tag, \
               MPI_Comm comm, MPI_Request* request) {                                        \
    return record(comm, request, message(verb, count, type, peer, tag), [&] {                \
      return COLLSIM_REAL(nonblocking)(in, count, type, peer, tag, comm, request);           \
    });                                                                                      \
  }                                                                                          \
  COLLSIM_WRAP(persistent, const void* in, int count, MPI_Datatype type, int peer, int tag,  \
               MPI_Comm comm, MPI_Request* request) {                                        \
    return prepare(comm, request, message(verb, count, type, peer, tag), [&] {               \
      return COLLSIM_REAL(persistent)(in, count, type, peer, tag, comm, request);            \
    });                                                                                      \
  }

COLLSIM_SEND(MPI_Send, MPI_Isend, MPI_Send_init, "send")
COLLSIM_SEND(MPI_Rsend, MPI_Irsend, MPI_Rsend_init, "send")
COLLSIM_SEND(MPI_Ssend, MPI_Issend, MPI_Ssend_init, "ssend")
COLLSIM_SEND(MPI_Bsend, MPI_Ibsend, MPI_Bsend_init, "bsend")

COLLSIM_WRAP(MPI_Recv, void* out, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
             MPI_Status* given) {
  const Status status(given);
  return record(
      comm, nullptr, message("recv", count, type, peer, tag),
      [&] { return COLLSIM_REAL(MPI_Recv)(out, count, type, peer, tag, comm, status.get()); },
      status.get());
}

COLLSIM_WRAP(MPI_Irecv, void* out, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
             MPI_Request* request) {
  return record(comm, request, message("recv", count, type, peer, tag), [&] {
    return COLLSIM_REAL(MPI_Irecv)(out, count, type, peer, tag, comm, request);
  });
}

COLLSIM_WRAP(MPI_Recv_init, void* out, int count, MPI_Datatype type, int peer, int tag,
             MPI_Comm comm, MPI_Request* request) {
  return prepare(comm, request, message("recv", count, type, peer, tag), [&] {
    return COLLSIM_REAL(MPI_Recv_init)(out, count, type, peer, tag, comm, request);
  });
}

COLLSIM_WRAP(MPI_Sendrecv, const void* in, int in_count, MPI_Datatype in_type, int to, int to_tag,
             void* out, int count, MPI_Datatype type, int from, int from_tag, MPI_Comm comm,
             MPI_Status* given) {
  return exchange(comm, message("send", in_count, in_type, to, to_tag),
                  message("recv", count, type, from, from_tag), given, [&](MPI_Status* status) {
                    return COLLSIM_REAL(MPI_Sendrecv)(in, in_count, in_type, to, to_tag, out, count,
                                                      type, from, from_tag, comm, status);
                  });
}

COLLSIM_WRAP(MPI_Sendrecv_replace, void* buffer, int count, MPI_Datatype type, int to, int to_tag,
             int from, int from_tag, MPI_Comm comm, MPI_Status* given) {
  return exchange(comm, message("send", count, type, to, to_tag),
                  message("recv", count, type, from, from_tag), given, [&](MPI_Status* status) {
                    return COLLSIM_REAL(MPI_Sendrecv_replace)(buffer, count, type, to, to_tag, from,
                                                              from_tag, comm, status);
                  });
}

COLLSIM_WRAP(MPI_Probe, int peer, int tag, MPI_Comm comm, MPI_Status* status) {
  return probe(comm, nullptr, [&] { return COLLSIM_REAL(MPI_Probe)(peer, tag, comm, status); });
}

COLLSIM_WRAP(MPI_Mprobe, int peer, int tag, MPI_Comm comm, MPI_Message* matched,
             MPI_Status* status) {
  return probe(comm, matched,
               [&] { return COLLSIM_REAL(MPI_Mprobe)(peer, tag, comm, matched, status); });
}

COLLSIM_WRAP(MPI_Improbe, int peer, int tag, MPI_Comm comm, int* flag, MPI_Message* matched,
             MPI_Status* status) {
  const Scope scope;
  const int result = COLLSIM_REAL(MPI_Improbe)(peer, tag, comm, flag, matched, status);
  if (scope && result == MPI_SUCCESS && *flag != 0) scope->match(*matched, scope->group_of(comm));
  return result;
}

COLLSIM_WRAP(MPI_Mrecv, void* out, int count, MPI_Datatype type, MPI_Message* matched,
             MPI_Status* given) {
  const Scope scope;
  const Status status(given);
  const auto posted = post_matched(scope, *matched, count, type);
  const int result = COLLSIM_REAL(MPI_Mrecv)(out, count, type, matched, status.get());
  if (posted && result == MPI_SUCCESS) {
    scope->end(posted->time, std::array{Ended{*posted, status.get()}});
  }
  return result;
}

COLLSIM_WRAP(MPI_Imrecv, void* out, int count, MPI_Datatype type, MPI_Message* matched,
             MPI_Request* request) {
  const Scope scope;
  const auto posted = post_matched(scope, *matched, count, type);
  const int result = COLLSIM_REAL(MPI_Imrecv)(out, count, type, matched, request);
  if (posted && result == MPI_SUCCESS) scope->hold(*request, *posted);
  return result;
}

// Open MPI may swap a persistent request for another as it starts it.
COLLSIM_WRAP(MPI_Start, MPI_Request* request) {
  const Scope scope;
  if (!scope) return COLLSIM_REAL(MPI_Start)(request);
  MPI_Request before = *request;
  const int result = COLLSIM_REAL(MPI_Start)(request);
  if (result == MPI_SUCCESS) scope->restart(before, *request);
  return result;
}

COLLSIM_WRAP(MPI_Startall, int count, MPI_Request* requests) {
  const Scope scope;
  if (!scope || count <= 0) return COLLSIM_REAL(MPI_Startall)(count, requests);
  const std::vector<MPI_Request> before(requests, requests + count);
  const int result = COLLSIM_REAL(MPI_Startall)(count, requests);
  for (int i = 0; i < count && result == MPI_SUCCESS; ++i) scope->restart(before[i], requests[i]);
  return result;
}

COLLSIM_WRAP(MPI_Request_free, MPI_Request* request) {
  const Scope scope;
  if (scope && request != nullptr) scope->forget(*request);
  return COLLSIM_REAL(MPI_Request_free)(request);
}

COLLSIM_WRAP(MPI_Wait, MPI_Request* request, MPI_Status* status) {
  Completion wait(1, request, status, 1);
  return wait.ended_all(COLLSIM_REAL(MPI_Wait)(request, wait.statuses()));
}

COLLSIM_WRAP(MPI_Test, MPI_Request* request, int* flag, MPI_Status* status) {
  Completion test(1, request, status, 1);
  return test.ended_all(COLLSIM_REAL(MPI_Test)(request, flag, test.statuses()), flag);
}

COLLSIM_WRAP(MPI_Waitall, int count, MPI_Request* requests, MPI_Status* statuses) {
  Completion wait(count, requests, statuses, count);
  return wait.ended_all(COLLSIM_REAL(MPI_Waitall)(count, requests, wait.statuses()));
}

COLLSIM_WRAP(MPI_Testall, int count, MPI_Request* requests, int* flag, MPI_Status* statuses) {
  Completion test(count, requests, statuses, count);
  return test.ended_all(COLLSIM_REAL(MPI_Testall)(count, requests, flag, test.statuses()), flag);
}

COLLSIM_WRAP(MPI_Waitany, int count, MPI_Request* requests, int* index, MPI_Status* status) {
  Completion wait(count, requests, status, 1);
  return wait.ended_one(COLLSIM_REAL(MPI_Waitany)(count, requests, index, wait.statuses()), index);
}

COLLSIM_WRAP(MPI_Testany, int count, MPI_Request* requests, int* index, int* flag,
             MPI_Status* status) {
  Completion test(count, requests, status, 1);
  return test.ended_one(COLLSIM_REAL(MPI_Testany)(count, requests, index, flag, test.statuses()),
                        index, flag);
}

COLLSIM_WRAP(MPI_Waitsome, int count, MPI_Request* requests, int* ended, int* indices,
             MPI_Status* statuses) {
  Completion wait(count, requests, statuses, count);
  return wait.ended_some(
      COLLSIM_REAL(MPI_Waitsome)(count, requests, ended, indices, wait.statuses()), ended, indices);
}

COLLSIM_WRAP(MPI_Testsome, int count, MPI_Request* requests, int* ended, int* indices,
             MPI_Status* statuses) {
  Completion test(count, requests, statuses, count);
  return test.ended_some(
      COLLSIM_REAL(MPI_Testsome)(count, requests, ended, indices, test.statuses()), ended, indices);
}
