// The profiler that NCCL loads from NCCL_PROFILER_PLUGIN. It never reports a failure: some releases
// go on to call a plugin whose init failed, and others drop it for every communicator.

#include <bit>

#include "collsim/capture/plugins/nccl_abi.hpp"
#include "collsim/capture/plugins/nccl_recorder.hpp"

namespace collsim::capture::nccl {
namespace {

/// A handle is a number and not an address. NCCL hands a call's back long after stopping it, never
/// says when it is done with it, and abandons some when it aborts.
enum class Role : std::uint8_t { none, launch, call, channel };

void* handle_for(Role role, std::int64_t number) {
  return std::bit_cast<void*>(number * 4 + static_cast<int>(role));
}

std::optional<std::int64_t> number_in(void* handle, Role role) {
  const auto bits = std::bit_cast<std::int64_t>(handle);
  if (bits % 4 != static_cast<int>(role)) return std::nullopt;
  return bits / 4;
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
Call call_of(const Details& details, int peer) {
  return {function_name(details.function), details.count, type_name(details.data_type), peer};
}

void* start_launch() {
  return handle_for(Role::launch, Recorder::current().start_launch());
}

void* start_call(const Communicator& communicator, void* launch, const Call& call) {
  Recorder& recorder = Recorder::current();
  std::optional<std::int64_t> number = number_in(launch, Role::launch);
  if (!number) number = recorder.start_launch();
  return handle_for(Role::call, recorder.add_call(communicator, number, call));
}

void* start_channel(void* parent, std::optional<Nanoseconds> time) {
  const auto call = number_in(parent, Role::call);
  if (!call) return nullptr;
  Recorder::current().start_channel(*call, time);
  return handle_for(Role::channel, *call);
}

template <int Version>
ncclResult_t init(void** context, int* mask) {
  *context = nullptr;
  *mask = 0;
  if (!Log::is_wanted()) return ncclSuccess;
  Recorder::open();
  *context = Recorder::create_communicator();
  *mask = launch_event | collective_event | message_event | (Version >= 3 ? channel_event : 0) |
          (Version >= 5 ? collective_api_event : 0);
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
  const auto start = [&](const auto& details, int peer) {
    auto& communicator = *static_cast<Communicator*>(context);
    Recorder::current().describe(
        communicator, {details.communicator_name, details.communicator, 0, event->place});
    return start_call(communicator, event->parent, call_of(details, peer));
  };
  if (event->kind == launch_event) *handle = start_launch();
  if (event->kind == collective_event) *handle = start(event->collective, event->collective.root);
  if (event->kind == message_event) *handle = start(event->message, event->message.peer);
  if (event->kind == channel_event) *handle = start_channel(event->parent, std::nullopt);
  return ncclSuccess;
}

template <typename Kind>
ncclResult_t start(void* context, void** handle, const Event<Kind>* event) {
  *handle = nullptr;
  if (context == nullptr) return ncclSuccess;
  const auto* communicator = static_cast<const Communicator*>(context);
  const auto start_launched = [&](const auto& details, int peer) {
    return start_call(*communicator, sizeof(Kind) > 1 ? details.launch : event->parent,
                      call_of(details, peer));
  };
  switch (std::uint64_t{event->kind}) {
    case launch_event:
      *handle = start_launch();
      break;
    case collective_event:
      *handle = start_launched(event->collective, event->collective.root);
      break;
    case message_event:
      *handle = start_launched(event->message, event->message.peer);
      break;
    case channel_event:
      *handle = start_channel(event->parent, static_cast<Nanoseconds>(event->channel.gpu_time));
      break;
    case collective_api_event:
      // Symmetric kernels and merged broadcasts raise no other event.
      if (const CollectiveApiDetails& asked = event->collective_api; !asked.is_for_graph) {
        Recorder::current().add_call(*communicator, std::nullopt, call_of(asked, asked.root));
      }
      break;
    default:
      break;
  }
  return ncclSuccess;
}

ncclResult_t change(void* handle, int state, const std::uint64_t* arguments) {
  const auto call = number_in(handle, Role::channel);
  if (call && state == channel_stopped && arguments != nullptr) {
    Recorder::current().time_channel(*call, static_cast<Nanoseconds>(*arguments));
  }
  return ncclSuccess;
}

ncclResult_t stop(void* handle) {
  if (const auto call = number_in(handle, Role::channel)) Recorder::current().stop_channel(*call);
  return ncclSuccess;
}

ncclResult_t finalize(void* context) {
  delete static_cast<Communicator*>(context);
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
