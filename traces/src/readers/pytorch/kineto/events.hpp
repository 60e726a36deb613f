#pragma once

#include "readers/pytorch/torch_call.hpp"

namespace collsim::traces::profiler {

/// In microseconds, on the rank's own clock.
struct Span {
  double start = 0;
  double end = 0;
};

enum class CallRole : std::uint8_t {
  other,
  blocking_copy,  ///< returns once the copy that it launched is done
  stream_wait,    ///< makes a stream wait for an event, and returns at once
  stream_sync,    ///< returns once a stream or an event is done
  device_sync,
};

/// A call of the CUDA runtime or driver.
struct RuntimeCall : Span {
  int thread = 0;
  CallRole role = CallRole::other;
  std::int64_t correlation = -1;
};

/// A kernel, a copy or a fill.
struct DeviceWork : Span {
  std::string name;
  int stream = 0;
  std::int64_t correlation = -1;
  bool is_nccl = false;
  bool is_pageable_copy = false;
  int stated = -1;  ///< its own metadata, among `Events::stated`
};

/// A span on the host, in which a process group issued a call.
struct CallSpan : Span {
  int thread = 0;
  bool is_annotation = false;  ///< `nccl:*`, which has shapes but no group
  TorchCall call;
};

/// What a wait or a synchronisation was for, where the profiler recorded it.
struct RecordedWait {
  std::optional<int> waiting_stream;  ///< nothing if the host waits
  int awaited_stream = 0;
  std::int64_t before = 0;  ///< work with a lower correlation is awaited
};

/// The part of a Kineto file that bears on a step's time.
struct Events {
  int rank = -1;
  int world_size = 0;
  std::string nccl_version;
  std::string host;
  std::string device;
  std::map<std::string, RecordedGroup> groups;
  std::vector<std::string> threads;
  std::vector<std::string> streams;
  std::vector<RuntimeCall> calls;  ///< by start
  std::vector<DeviceWork> work;    ///< by start
  std::vector<TorchCall> stated;
  std::vector<CallSpan> spans;                 ///< by thread and start
  std::map<std::int64_t, RecordedWait> waits;  ///< by their runtime call's correlation
  std::optional<Span> steps;                   ///< from the first ProfilerStep to the last
  int step_thread = 0;
  std::int64_t gloo_calls = 0;
  std::map<std::string, std::int64_t> notes;
};

Span span_of(JsonElement event);

/// A "pid" or "tid", which may be a number or text.
std::string id_in(JsonElement event, std::string_view key);

Events read_events(TraceFile& file);

}  // namespace collsim::traces::profiler
