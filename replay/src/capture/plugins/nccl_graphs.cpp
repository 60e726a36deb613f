#include "capture/plugins/nccl_graphs.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>

#include <dlfcn.h>

#include "capture/names.hpp"
#include "capture/plugins/loaded_library.hpp"
#include "capture/plugins/nccl_abi.hpp"
#include "capture/plugins/nccl_recorder.hpp"

namespace collsim::capture::nccl {
namespace {

enum class Timing : std::uint8_t {
  outside_graphs,
  never,   ///< a call has gone without
  always,  ///< a graph already has a timed call
};

struct {
  std::mutex mutex;
  int* mask = nullptr;
  int interface = 0;
  std::atomic<int> open_captures = 0;
  std::atomic<Timing> timing = Timing::outside_graphs;
} events;

thread_local int own_open_captures = 0;

void write_mask() {
  if (events.mask == nullptr) return;
  const int mask = launch_event | collective_event | message_event |
                   (events.interface >= 3 && times_calls() ? channel_event : 0) |
                   (events.interface >= 5 ? collective_api_event | message_api_event : 0);
  __atomic_store_n(events.mask, mask, __ATOMIC_RELAXED);
}

/// `change` is 1 as a capture begins, and -1 as it ends.
void count_capture(int change) {
  const std::scoped_lock lock(events.mutex);
  own_open_captures = std::max(own_open_captures + change, 0);
  // Before interface 5, nothing says whether the graph has a call of NCCL's.
  if (events.mask != nullptr && events.interface < 5 && events.open_captures + change > 0) {
    events.timing = Timing::never;
    if (events.interface < (times_graphs() ? 3 : 4)) Recorder::current().note_graph("unknown");
  }
  events.open_captures = std::max(events.open_captures + change, 0);
  write_mask();
}

template <typename Argument>
int call_cuda(const char* name, void* stream, Argument argument) {
  void* function = dlsym(RTLD_NEXT, name);
  if (function == nullptr) {
    void* library = library_with("cudaStreamIsCapturing");
    if (library != nullptr) function = dlsym(library, name);
  }
  if (function == nullptr) return cudaErrorSharedObjectSymbolNotFound;
  return reinterpret_cast<int (*)(void*, Argument)>(function)(stream, argument);
}

int begin_with(const char* name, void* stream, int mode) {
  count_capture(1);
  const int result = call_cuda(name, stream, mode);
  if (result != cudaSuccess) count_capture(-1);
  return result;
}

int end_with(const char* name, void* stream, void* graph) {
  const int result = call_cuda(name, stream, graph);
  count_capture(-1);
  return result;
}

}  // namespace

void ask_for_events(int* mask, int interface) {
  const std::scoped_lock lock(events.mutex);
  events.mask = mask;
  events.interface = interface;
  if (interface < 5 && events.open_captures > 0) events.timing = Timing::never;
  write_mask();
}

bool times_graphs() {
  static const char* const value = std::getenv(graphs_variable);
  return value != nullptr && *value == '1';
}

bool times_calls() {
  return times_graphs() || events.timing == Timing::always ||
         (events.timing == Timing::outside_graphs && events.open_captures == 0);
}

void note_api_call(bool is_for_graph) {
  if (events.open_captures == 0 && !is_for_graph) return;
  const std::scoped_lock lock(events.mutex);
  if (events.timing != Timing::outside_graphs) return;
  if (events.open_captures > 0) {
    events.timing = Timing::never;
  } else if (is_for_graph) {
    events.timing = Timing::always;
  }
}

bool is_capturing_graph() {
  return own_open_captures > 0 && events.open_captures > 0;
}

// CUDA's header declares these names with its own types. `_ptsz` is for a default stream per
// thread.
int begin_capture(void* stream, int mode) asm("cudaStreamBeginCapture");
int begin_thread_capture(void* stream, int mode) asm("cudaStreamBeginCapture_ptsz");
int end_capture(void* stream, void* graph) asm("cudaStreamEndCapture");
int end_thread_capture(void* stream, void* graph) asm("cudaStreamEndCapture_ptsz");

int begin_capture(void* stream, int mode) {
  return begin_with("cudaStreamBeginCapture", stream, mode);
}

int begin_thread_capture(void* stream, int mode) {
  return begin_with("cudaStreamBeginCapture_ptsz", stream, mode);
}

int end_capture(void* stream, void* graph) {
  return end_with("cudaStreamEndCapture", stream, graph);
}

int end_thread_capture(void* stream, void* graph) {
  return end_with("cudaStreamEndCapture_ptsz", stream, graph);
}

}  // namespace collsim::capture::nccl
