#include "cuda_double.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <thread>

#include <unistd.h>

#include "collsim/replay/protocol/channel.hpp"
#include "collsim/replay/protocol/launcher.hpp"
#include "nccl/delay_kernel.hpp"

using namespace collsim;
using namespace collsim::doubles;

// NOLINTBEGIN(readability-identifier-naming): CUDA's names
struct CUgraph_st {
  std::vector<std::pair<cudaStream_t, Launchable>> nodes;
  std::vector<std::shared_ptr<void>> holders;
  /// By stream: the streams whose work so far it has waited for, and how much of it.
  std::map<cudaStream_t, std::map<cudaStream_t, int>> seen;
};

struct CUgraphExec_st {
  CUgraph_st graph;
};

struct CUevent_st {
  int device = 0;
  bool is_timed = false;
  std::shared_ptr<std::optional<Seconds>> time;  ///< of its latest recording
  CUgraph_st* capture = nullptr;                 ///< in which that was made
  std::map<cudaStream_t, int> seen;
};
// NOLINTEND(readability-identifier-naming)

namespace {

thread_local int selected = 0;
thread_local int own_captures = 0;
std::vector<cudaStream_t> all_streams;
std::map<const char*, std::pair<int, std::size_t>, std::greater<>> allocations;

void advance_streams() {
  for (cudaStream_t stream : all_streams) {
    while (!stream->queue.empty() && stream->queue.front()()) stream->queue.pop_front();
  }
}

/// CUDA reads the variable at its first call.
int hardware_queues() {
  static const int queues = setting_or("CUDA_DEVICE_MAX_CONNECTIONS", 8);
  return queues;
}

bool is_idle() {
  return std::ranges::all_of(all_streams, [](cudaStream_t one) { return one->queue.empty(); });
}

Launchable recording_of(cudaEvent_t event) {
  return [event]() -> Work {
    event->time = std::make_shared<std::optional<Seconds>>();
    return [time = event->time] { return *time = replay::now(), true; };
  };
}

}  // namespace

namespace collsim::doubles {

std::unique_lock<std::recursive_mutex> lock_runtime() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

std::string test_file(const std::string& name) {
  return replay::variable("COLLSIM_TEST_FOLDER") + "/" + name;
}

int setting_or(const char* variable, int fallback) {
  const std::string text = replay::variable(variable);
  return text.empty() ? fallback : std::stoi(text);
}

void log_call(const std::string& line) {
  std::ofstream(test_file(fmt::format("log{}", setting_or("RANK", 0))), std::ios::app)
      << line << '\n';
}

void require(bool holds, const char* rule) {
  if (holds) return;
  log_call(fmt::format("broke a rule: {}", rule));
  fmt::print(stderr, "broke a rule: {}\n", rule);
  _exit(70);
}

int current_device() {
  return selected;
}

void require_memory(int device, const void* start, std::size_t size) {
  const auto* first = static_cast<const char*>(start);
  const auto found = allocations.lower_bound(first);
  require(size == 0 || (found != allocations.end() && found->second.first == device &&
                        first + size <= found->first + found->second.second),
          "a buffer lies within one allocation of its device");
}

void enqueue(cudaStream_t stream, const Launchable& launchable, std::shared_ptr<void> holder) {
  require(!stream->is_launch_pending, "a stream is left alone until NCCL's launch has ended");
  if (stream->capture == nullptr) return stream->queue.push_back(launchable());
  stream->capture->nodes.emplace_back(stream, launchable);
  stream->capture->holders.push_back(std::move(holder));
  ++stream->capture->seen[stream][stream];
}

}  // namespace collsim::doubles

cudaError_t collsim::replay::launch_delay(cudaStream_t stream, unsigned long long nanoseconds) {
  const auto lock = lock_runtime();
  require(stream->device == selected, "a kernel's stream is of the current device");
  enqueue(stream, [nanoseconds]() -> Work {
    return [nanoseconds, end = std::optional<Seconds>()]() mutable {
      if (!end) end = now() + Seconds(static_cast<double>(nanoseconds) * 1e-9);
      return now() >= *end;
    };
  });
  return cudaSuccess;
}

// NOLINTBEGIN(readability-identifier-naming): CUDA's names
const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorNoDevice ? "no CUDA-capable device is detected" : "out of memory";
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  return *version = CUDART_VERSION, cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  hardware_queues();
  return *version = setting_or("COLLSIM_TEST_DRIVER", CUDART_VERSION), cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  hardware_queues();
  *count = setting_or("COLLSIM_TEST_GPUS", 4);
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  require(device >= 0 && device < setting_or("COLLSIM_TEST_GPUS", 4), "the device exists");
  return selected = device, cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {.name = "test double"};
  properties->uuid.bytes[0] = static_cast<char>(device);
  properties->major = setting_or("COLLSIM_TEST_CAPABILITY", 9);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return *free = *total = 4 * GiB, cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, std::size_t size) {
  const auto lock = lock_runtime();
  require(own_captures == 0, "nothing is allocated during a capture");
  log_call(fmt::format("cudaMalloc {}", size));
  *pointer = std::calloc(size, 1);
  allocations[static_cast<char*>(*pointer)] = {selected, size};
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  const auto lock = lock_runtime();
  require(pointer == nullptr || is_idle(), "cudaFree, which waits, is not called behind work");
  allocations.erase(static_cast<char*>(pointer));
  std::free(pointer);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* pointer, int value, std::size_t size, cudaStream_t stream) {
  const auto lock = lock_runtime();
  require_memory(stream->device, pointer, size);
  enqueue(stream,
          [=]() -> Work { return [=] { return std::memset(pointer, value, size), true; }; });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const auto lock = lock_runtime();
  require_memory(stream->device, kind == cudaMemcpyHostToDevice ? to : from, size);
  enqueue(stream, [=]() -> Work { return [=] { return std::memcpy(to, from, size), true; }; });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned int /*flags*/) {
  const auto lock = lock_runtime();
  all_streams.push_back(*stream = new CUstream_st{selected});
  if (std::ranges::count(all_streams, selected, &CUstream_st::device) > hardware_queues()) {
    log_call("streams share a queue");
  }
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned int flags) {
  return *event = new CUevent_st{selected, (flags & cudaEventDisableTiming) == 0}, cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned int flags) {
  const auto lock = lock_runtime();
  const bool is_external = flags == cudaEventRecordExternal;
  require(event->device == stream->device, "an event is recorded on a stream of its device");
  require(!is_external || stream->capture != nullptr, "an external recording is captured");
  enqueue(stream, recording_of(event));
  event->capture = is_external ? nullptr : stream->capture;
  if (event->capture != nullptr) event->seen = event->capture->seen[stream];
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int /*flags*/) {
  const auto lock = lock_runtime();
  require(stream->capture == nullptr || stream->capture == event->capture,
          "a capturing stream waits only for events of its capture");
  require(event->capture != nullptr || event->time, "an awaited event has been recorded");
  stream->capture = event->capture;
  if (stream->capture != nullptr) {
    for (const auto& [other, count] : event->seen) {
      int& known = stream->capture->seen[stream][other];
      known = std::max(known, count);
    }
  }
  enqueue(stream, [event]() -> Work { return [time = event->time] { return time->has_value(); }; });
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  auto lock = lock_runtime();
  require(own_captures == 0 && event->capture == nullptr, "a capture's events are not queried");
  advance_streams();
  if (!event->time || event->time->has_value()) return cudaSuccess;
  lock.unlock();
  std::this_thread::sleep_for(Seconds(100e-6));
  return cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  for (cudaEvent_t event : {start, end}) {
    require(event->is_timed && event->capture == nullptr && event->time && *event->time,
            "a time is taken between timed events that have happened");
  }
  require(start->device == end->device, "a time is taken on one device");
  *milliseconds = static_cast<float>((**end->time - **start->time).count() * 1e3);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  require(stream->capture == nullptr, "captures do not nest");
  stream->capture = new CUgraph_st;
  ++own_captures;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const auto lock = lock_runtime();
  require(stream->capture != nullptr && own_captures-- > 0, "a capture ends where it began");
  *graph = stream->capture;
  bool is_joined = true;
  for (cudaStream_t other : all_streams) {
    if (other->capture != *graph) continue;
    is_joined &= (*graph)->seen[stream][other] == (*graph)->seen[other][other];
    other->capture = nullptr;
  }
  if (is_joined) return cudaSuccess;
  delete std::exchange(*graph, nullptr);
  return cudaErrorStreamCaptureUnjoined;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* instance, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return *instance = new CUgraphExec_st{*graph}, cudaSuccess;
}

cudaError_t cudaGraphUpload(cudaGraphExec_t /*instance*/, cudaStream_t /*stream*/) {
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  const auto lock = lock_runtime();
  require(stream->device == selected, "a graph's stream is of the current device");
  log_call("cudaGraphLaunch");
  for (const auto& [own, launchable] : instance->graph.nodes) enqueue(own, launchable);
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  delete instance;
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming)
