// The profiler that NCCL loads from NCCL_PROFILER_PLUGIN. It never reports a failure: some releases
// go on to call a plugin whose init failed, and others drop it for every communicator.

#include <bit>

#include "capture/plugins/nccl_abi.hpp"
#include "capture/plugins/nccl_graphs.hpp"
#include "capture/plugins/nccl_recorder.hpp"

namespace collsim::capture::nccl {
namespace {

/// A handle is a number and not an address. NCCL hands a call's back long after stopping it, never
/// says when it is done with it, and abandons some when it aborts.
enum class Role : std::uint8_t { none, launch, collective, message, channel, graph_call };
constexpr int role_limit = 8;

/// The threads on which CUDA replays a graph make no call of NCCL's API.
thread_local bool is_programs_thread = false;

void* handle_for(Role role, std::int64_t number) {
  return std::bit_cast<void*>(number * role_limit + static_cast<int>(role));
}

std::optional<std::int64_t> number_in(void* handle, Role role) {
  const auto bits = std::bit_cast<std::int64_t>(handle);
  if (bits % role_limit != static_cast<int>(role)) return std::nullopt;
  return bits / role_limit;
}

const char* function_name(const char* name) {
  return name != nullptr ? name : "Unknown";
}

const char* function_name(std::uint8_t code) {
  constexpr std::array names{"Broadcast", "Reduce",   "AllGather", "ReduceScatter",
                             "AllReduce", "SendRecv", "Send",      "Recv"};
  return code < names.size() ? names[code] : "Unknown";
}

const char* type_name(const char* name) {
  return function_name(name);
}

const char* type_name(std::uint8_t code) {
  switch (code) {
    case ncclInt32:
    case ncclUint32:
      return "ncclInt32";
    case ncclInt64:
    case ncclUint64:
      return "ncclInt64";
    case ncclFloat16:
      return "ncclFloat16";
    case ncclFloat32:
      return "ncclFloat32";
    case ncclFloat64:
      return "ncclFloat64";
    case ncclBfloat16:
      return "ncclBfloat16";
    default:
      return "ncclInt8";
  }
}

template <typename Details>
Call call_of(const Details& details, int peer, int message_channels = 0) {
  return {function_name(details.function), details.count, type_name(details.data_type), peer,
          message_channels};
}

void* start_launch() {
  return handle_for(Role::launch, Recorder::current().start_launch());
}

void* start_call(Communicator& communicator, void* launch, const Call& call) {
  Recorder& recorder = Recorder::current();
  std::optional<std::int64_t> number = number_in(launch, Role::launch);
  if (!number) number = recorder.start_launch();
  return handle_for(call.message_channels > 0 ? Role::message : Role::collective,
                    recorder.add_call(communicator, number, call));
}

/// From 2.27, a kernel without a host callback is reported as it is captured, and never as it runs.
bool is_only_captured(Communicator& communicator, void* api_call, const char* function,
                      int version) {
  if (version < 5) {
    if (is_capturing_graph()) Recorder::current().add_graph_call(communicator, function);
    return is_capturing_graph();
  }
  const auto graph_call = number_in(api_call, Role::graph_call);
  if (graph_call && !is_programs_thread) Recorder::current().add_replay(*graph_call);
  return graph_call && is_programs_thread;
}

template <typename Details>
void* start_api_call(Communicator& communicator, const Details& asked) {
  is_programs_thread = true;
  note_api_call(asked.is_for_graph);
  if (!asked.is_for_graph) return nullptr;
  return handle_for(Role::graph_call, Recorder::current().add_graph_call(
                                          communicator, function_name(asked.function)));
}

void* start_channel(Communicator& communicator, void* parent, int channel,
                    std::optional<Nanoseconds> time) {
  const auto message = number_in(parent, Role::message);
  const auto call = message ? message : number_in(parent, Role::collective);
  if (!call) return nullptr;
  const auto run =
      Recorder::current().start_channel(communicator, {*call, message.has_value(), channel, time});
  return run ? handle_for(Role::channel, *run) : nullptr;
}

template <int Version>
ncclResult_t init(void** context, int* mask) {
  *context = nullptr;
  if (!Log::is_wanted()) {
    *mask = 0;
    return ncclSuccess;
  }
  *context = Recorder::open().create_communicator(Version);
  ask_for_events(mask, Version);
  return ncclSuccess;
}

template <int Version>
ncclResult_t init_described(void** context, int* mask, const char* name, std::uint64_t hash,
                            int /*nodes*/, int size, int place, Logger /*logger*/) {
  init<Version>(context, mask);
  if (*context != nullptr) {
    Recorder::current().describe(*static_cast<Communicator*>(*context), {name, hash, size, place});
  }
  return ncclSuccess;
}

ncclResult_t init5(void** context, std::uint64_t hash, int* mask, const char* name, int nodes,
                   int size, int place, Logger logger) {
  return init_described<5>(context, mask, name, hash, nodes, size, place, logger);
}

/// Before version 4, it is the calls that say which communicator they belong to.
template <typename Name>
ncclResult_t start_early(void* context, void** handle, const EarlyEvent<Name>* event) {
  *handle = nullptr;
  if (context == nullptr) return ncclSuccess;
  auto& communicator = *static_cast<Communicator*>(context);
  const auto start = [&](const auto& details, int peer, int message_channels) {
    Recorder::current().describe(
        communicator, {details.communicator_name, details.communicator, 0, event->place});
    return start_call(communicator, event->parent, call_of(details, peer, message_channels));
  };
  if (event->kind == launch_event) *handle = start_launch();
  if (event->kind == collective_event)
    *handle = start(event->collective, event->collective.root, 0);
  // A message does not say how many channels it has, so it may be on any.
  if (event->kind == message_event) {
    *handle = start(event->message, event->message.peer, WorkCounters::most_channels);
  }
  if (event->kind == channel_event)
    *handle = start_channel(communicator, event->parent, 0, std::nullopt);
  return ncclSuccess;
}

template <typename Kind>
ncclResult_t start(void* context, void** handle, const Event<Kind>* event) {
  *handle = nullptr;
  if (context == nullptr) return ncclSuccess;
  constexpr int version = sizeof(Kind) > 1 ? 5 : 4;
  auto& communicator = *static_cast<Communicator*>(context);
  const auto start_launched = [&](const auto& details, int peer, int message_channels) -> void* {
    const Call call = call_of(details, peer, message_channels);
    if (is_only_captured(communicator, event->parent, call.function, version)) return nullptr;
    return start_call(communicator, version == 5 ? details.launch : event->parent, call);
  };
  switch (std::uint64_t{event->kind}) {
    case launch_event:
      *handle = start_launch();
      break;
    case collective_event:
      *handle = start_launched(event->collective, event->collective.root, 0);
      break;
    case message_event:
      *handle = start_launched(event->message, event->message.peer,
                               std::max<int>(event->message.channels, 1));
      break;
    case channel_event:
      *handle = start_channel(communicator, event->parent, event->channel.channel,
                              static_cast<Nanoseconds>(event->channel.gpu_time));
      break;
    case collective_api_event:
      *handle = start_api_call(communicator, event->collective_api);
      // Symmetric kernels and merged broadcasts raise no other event.
      if (const CollectiveApiDetails& asked = event->collective_api; !asked.is_for_graph) {
        Recorder::current().add_call(communicator, std::nullopt, call_of(asked, asked.root));
      }
      break;
    case message_api_event:
      *handle = start_api_call(communicator, event->message_api);
      break;
    default:
      break;
  }
  return ncclSuccess;
}

ncclResult_t change(void* handle, int state, const std::uint64_t* arguments) {
  const auto run = number_in(handle, Role::channel);
  if (run && state == channel_stopped && arguments != nullptr) {
    Recorder::current().time_channel(*run, static_cast<Nanoseconds>(*arguments));
  }
  return ncclSuccess;
}

ncclResult_t stop(void* handle) {
  if (const auto run = number_in(handle, Role::channel)) Recorder::current().stop_channel(*run);
  return ncclSuccess;
}

ncclResult_t finalize(void* /*context*/) {
  return ncclSuccess;
}

template <typename Init, typename Description>
constexpr Profiler<Init, Description> profiler(Init* on_init,
                                               ncclResult_t (*on_start)(void*, void**,
                                                                        const Description*)) {
  return {"collsim", on_init, on_start, stop, change, finalize};
}

}  // namespace

extern "C" {
constinit Profiler<EarlyInit, EarlyEvent<std::uint8_t>> ncclProfiler_v1 =
    profiler(init<1>, start_early<std::uint8_t>);
constinit Profiler<EarlyInit, EarlyEvent<const char*>> ncclProfiler_v2 =
    profiler(init<2>, start_early<const char*>);
constinit Profiler<EarlyInit, EarlyEvent<const char*>> ncclProfiler_v3 =
    profiler(init<3>, start_early<const char*>);
constinit Profiler<Init4, Event<std::uint8_t>> ncclProfiler_v4 =
    profiler(init_described<4>, start<std::uint8_t>);
constinit Profiler<Init5, Event<std::uint64_t>> ncclProfiler_v5 =
    profiler(init5, start<std::uint64_t>);
}

}  // namespace collsim::capture::nccl
