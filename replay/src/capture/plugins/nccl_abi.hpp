// The binary interface through which NCCL calls a profiler. nccl.h does not declare it, so these
// are the layouts that NCCL's releases use, as far as the plugin reads them.
//
//   version   1      2            3      4      5
//   NCCL      2.23   2.24, 2.25   2.26   2.27   from 2.28
//
// A release takes the newest version that it knows and the plugin exports.
#pragma once

#include <cstddef>
#include <cstdint>

#include <nccl.h>

namespace collsim::capture::nccl {

/// The kinds of event, which are also bits of the mask that asks for them.
inline constexpr int launch_event = 1 << 0;  ///< the calls of one kernel
inline constexpr int collective_event = 1 << 1;
inline constexpr int message_event = 1 << 2;
inline constexpr int channel_event = 1 << 6;  ///< from version 3: a call's run on one channel
inline constexpr int collective_api_event = 1 << 9;  ///< from version 5
inline constexpr int message_api_event = 1 << 10;    ///< likewise

/// The change of state that brings the time at which a channel ended.
inline constexpr int channel_stopped = 22;

/// Version 1 gives functions and types as codes, and later ones as text.
template <typename Name>
struct EarlyCollective {
  const char* communicator_name;
  std::uint64_t communicator;
  std::uint64_t sequence;
  Name function;
  const void* input;
  void* output;
  std::size_t count;
  int root;
  Name data_type;
};

template <typename Name>
struct EarlyMessage {
  const char* communicator_name;
  std::uint64_t communicator;
  Name function;
  void* buffer;
  Name data_type;
  std::size_t count;
  int peer;
};

/// Versions 1 to 3.
template <typename Name>
struct EarlyEvent {
  std::uint8_t kind;
  void* parent;
  int place;
  union {
    EarlyCollective<Name> collective;
    EarlyMessage<Name> message;
  };
};

struct CollectiveDetails {
  std::uint64_t sequence;
  const char* function;
  const void* input;
  void* output;
  std::size_t count;
  int root;
  const char* data_type;
  std::uint8_t channels;
  std::uint8_t warps;
  const char* algorithm;
  const char* protocol;
  void* launch;  ///< only in version 5, where the parent is the API's event
};

struct MessageDetails {
  const char* function;
  void* buffer;
  const char* data_type;
  std::size_t count;
  int peer;
  std::uint8_t channels;
  void* launch;  ///< likewise
};

struct CollectiveApiDetails {
  const char* function;
  std::size_t count;
  const char* data_type;
  int root;
  void* stream;
  bool is_for_graph;
};

struct MessageApiDetails {
  const char* function;
  std::size_t count;
  const char* data_type;
  void* stream;
  bool is_for_graph;
};

struct ChannelDetails {
  std::uint8_t channel;
  std::uint64_t gpu_time;  ///< in nanoseconds
};

/// The kind is a byte in version 4, and eight in version 5.
template <typename Kind>
struct Event {
  Kind kind;
  void* parent;
  int place;
  union {
    CollectiveDetails collective;
    MessageDetails message;
    CollectiveApiDetails collective_api;
    MessageApiDetails message_api;
    ChannelDetails channel;
  };
};

using Logger = void (*)(int level, unsigned long flags, const char* file, int line,
                        const char* format, ...);

using EarlyInit = ncclResult_t(void** context, int* mask);
using Init4 = ncclResult_t(void** context, int* mask, const char* name, std::uint64_t communicator,
                           int nodes, int size, int place, Logger logger);
using Init5 = ncclResult_t(void** context, std::uint64_t communicator, int* mask, const char* name,
                           int nodes, int size, int place, Logger logger);

/// What the symbol ncclProfiler_vN holds.
template <typename Init, typename Description>
struct Profiler {
  const char* name;
  Init* init;
  ncclResult_t (*start)(void* context, void** handle, const Description* event);
  ncclResult_t (*stop)(void* handle);
  /// For `channel_stopped`, the arguments begin with the GPU's time.
  ncclResult_t (*change)(void* handle, int state, const std::uint64_t* arguments);
  ncclResult_t (*finalize)(void* context);
};

}  // namespace collsim::capture::nccl
