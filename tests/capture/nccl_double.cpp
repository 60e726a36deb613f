// Stands in for NCCL towards a profiler plugin: usage `nccl_double INTERFACE_VERSION SCENARIO`.
//
// It loads the plugin and raises events as src/plugin/profiler.cc, src/enqueue.cc and
// src/transport/profiler.cc do in NCCL 2.23 to 2.30. It shares no declaration with the plugin:
// descriptors are bytes at the offsets that NCCL's headers give, with rubbish between them. With
// RANK set it is that one of four processes, and otherwise one process with a thread for each GPU.

#include <array>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

int version = 5;
thread_local int current_device = -1;

enum Kind : std::uint16_t {
  group = 1,
  coll = 2,
  p2p = 4,
  kernel_channel = 64,
  group_api = 256,
  coll_api = 512,
  p2p_api = 1024
};

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "the plugin broke a rule: %s\n", rule);
  _exit(70);
}

struct Table {
  const char* name;
  void* init;
  int (*start)(void*, void**, void*);
  int (*stop)(void*);
  int (*record)(void*, int, void*);
  int (*finalize)(void*);
};

/// Loaded with the first communicator, and unloaded with the last.
struct {
  std::mutex mutex;
  int users = 0;
  void* library = nullptr;
  Table* table = nullptr;
} plugin;

class Descriptor {
 public:
  Descriptor(Kind kind, void* parent, int place) {
    bytes_.fill(0xAB);
    version == 5 ? set(0, std::uint64_t{kind}) : set(0, static_cast<std::uint8_t>(kind));
    set(8, parent).set(16, place);
  }
  template <typename Value>
  Descriptor& set(std::size_t offset, Value value) {
    std::memcpy(&bytes_.at(offset), static_cast<const void*>(&value), sizeof(Value));
    return *this;
  }
  void* data() { return bytes_.data(); }

 private:
  alignas(8) std::array<unsigned char, 128> bytes_{};
};

struct Name {
  const char* text;
  std::uint8_t code;
};
constexpr Name broadcast{"Broadcast", 0}, all_gather{"AllGather", 2};
constexpr Name reduce_scatter{"ReduceScatter", 3}, all_reduce{"AllReduce", 4};
constexpr Name send{"Send", 6}, receive{"Recv", 7};
constexpr Name int8{"ncclInt8", 0}, uint8{"Unknown", 1};
constexpr Name float32{"ncclFloat32", 7}, bfloat16{"ncclBfloat16", 9};

struct Task {
  Name function;
  std::size_t count;
  Name type;
  int peer = 0;
  void* api_handle = nullptr;
  void* handle = nullptr;

  bool is_message() const { return function.code >= send.code; }
};

/// When a kernel runs on the GPU, in microseconds.
struct Kernel {
  std::uint64_t start;
  std::uint64_t end;  ///< 0 if it hangs
  int channels = 4;
  bool channels_overlap = true;
};

class Proxy {
 public:
  Proxy() = default;
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy() { post({}); }

  void post(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(work));
    ready_.notify_one();
  }

 private:
  void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      ready_.wait(lock, [&] { return !queue_.empty(); });
      const std::function<void()> work = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      if (!work) return;
      work();
    }
  }

  std::mutex mutex_;
  std::condition_variable ready_;
  std::deque<std::function<void()>> queue_;
  std::jthread thread_{[this] { serve(); }};
};

class Communicator {
 public:
  Communicator(std::uint64_t hash, const char* name, int size, int place)
      : hash_(hash), name_(name), place_(place), device_(current_device) {
    const std::scoped_lock lock(plugin.mutex);
    if (plugin.users++ == 0) {
      plugin.library = dlopen(std::getenv("NCCL_PROFILER_PLUGIN"), RTLD_NOW | RTLD_LOCAL);
      require(plugin.library != nullptr, "it loads");
      plugin.table = static_cast<Table*>(
          dlsym(plugin.library, ("ncclProfiler_v" + std::to_string(version)).c_str()));
      require(plugin.table != nullptr && plugin.table->name != nullptr, "it has this version");
    }
    const auto init = [&]<typename... Arguments>(Arguments... arguments) {
      const int result = reinterpret_cast<int (*)(Arguments...)>(plugin.table->init)(arguments...);
      require(result == 0, "init succeeds");
    };
    if (version < 4) init(&context_, &mask_);
    if (version == 4) init(&context_, &mask_, name, hash, 1, size, place, nullptr);
    if (version == 5) init(&context_, hash, &mask_, name, 1, size, place, nullptr);
    require(mask_ < (version < 3   ? 1 << 6
                     : version < 5 ? 1 << 8
                                   : 1 << 12),
            "it asks for known events");
  }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  /// As ncclCommDestroy and ncclCommAbort do, after the proxy has stopped.
  ~Communicator() {
    proxy_.reset();
    const std::scoped_lock lock(plugin.mutex);
    if (context_ != nullptr) plugin.table->finalize(context_);
    if (--plugin.users == 0) dlclose(plugin.library);
  }

  /// What the program's call raises. The task that it leaves has no type for mere copies.
  void ask(std::vector<Task>& tasks, bool is_for_graph = false) {
    void* api_group = version == 5 ? start(Descriptor(group_api, nullptr, 0)) : nullptr;
    if (api_group != nullptr) plugin.table->record(api_group, 23, nullptr);
    for (Task& task : tasks) {
      if (version == 5) {
        Descriptor event(task.is_message() ? p2p_api : coll_api, api_group, 0);
        event.set(24, task.function.text).set(32, task.count).set(40, task.type.text);
        if (!task.is_message()) event.set(48, task.peer).set(64, is_for_graph);
        stop(task.api_handle = start(event));
      }
      if (task.function.code == all_gather.code || task.function.code == broadcast.code) {
        task.count *= task.type.code == float32.code ? 4 : task.type.code == bfloat16.code ? 2 : 1;
        task.type = int8;
      }
    }
    stop(api_group);
  }

  void launch(std::vector<Task> tasks, Kernel kernel) {
    void* plan = start(Descriptor(group, nullptr, 0));
    for (Task& task : tasks) task.handle = start(describe(task, plan));
    // The proxy may report before the calls are stopped, or long after.
    if (version >= 3 && (mask_ & kernel_channel) != 0) {
      const auto report = [this, tasks, kernel] {
        for (const Task& task : tasks) report_channels(task.handle, kernel);
      };
      proxy_ ? proxy_->post(report) : report();
    }
    for (const Task& task : tasks) stop(task.handle);
    stop(plan);
  }

  void run(std::vector<Task> tasks, Kernel kernel) {
    ask(tasks);
    launch(std::move(tasks), kernel);
  }

  /// Waits for the proxy's reports. Later ones come from the calling thread.
  void drain() { proxy_.reset(); }

 private:
  void* start(Descriptor event) {
    void* handle = nullptr;
    if (mask_ != 0)
      require(plugin.table->start(context_, &handle, event.data()) == 0, "start succeeds");
    return handle;
  }

  static void stop(void* handle) {
    if (handle != nullptr) require(plugin.table->stop(handle) == 0, "stop succeeds");
  }

  Descriptor describe(const Task& task, void* plan) const {
    const bool is_message = task.is_message();
    Descriptor event(is_message ? p2p : coll, version == 5 ? task.api_handle : plan, place_);
    using Offsets = std::array<std::size_t, 4>;
    const Offsets early =
        is_message ? Offsets{40, 56, 64, 72} : Offsets{48, version == 1 ? 84U : 88U, 72, 80};
    const Offsets late = is_message ? Offsets{24, 40, 48, 56} : Offsets{32, 72, 56, 64};
    const auto [function, type, count, peer] = version < 4 ? early : late;
    if (version < 4) event.set(24, name_).set(32, hash_);
    if (version == 5) event.set(is_message ? 64 : 104, plan);
    version == 1 ? event.set(function, task.function.code).set(type, task.type.code)
                 : event.set(function, task.function.text).set(type, task.type.text);
    return event.set(count, task.count).set(peer, task.peer);
  }

  /// The first channel starts first and the last ends last. Each GPU's clock has its own offset.
  void report_channels(void* task, Kernel kernel) {
    const auto gpu_time = [&](std::uint64_t microseconds) {
      return 1'700'000'000'000'000'000 + std::uint64_t{7'000'000} * device_ + microseconds * 1000;
    };
    std::array<void*, 64> handles{};
    const auto finish = [&](int channel) {
      if (handles[channel] == nullptr || kernel.end == 0) return;
      std::uint64_t end = gpu_time(kernel.end) - (kernel.channels - 1 - channel);
      if (version >= 4) plugin.table->record(handles[channel], 22, &end);
      stop(handles[channel]);
    };
    for (int channel = 0; channel < kernel.channels; ++channel) {
      Descriptor event(kernel_channel, task, 0);
      event.set(24, static_cast<std::uint8_t>(channel));
      if (version >= 4) event.set(32, gpu_time(kernel.start) + channel);
      handles[channel] = start(event);
      if (!kernel.channels_overlap) finish(channel);
    }
    for (int channel = 0; kernel.channels_overlap && channel < kernel.channels; ++channel) {
      finish(channel);
    }
  }

  std::uint64_t hash_;
  const char* name_;
  int place_;
  int device_;
  void* context_ = nullptr;
  int mask_ = 0;
  std::unique_ptr<Proxy> proxy_ = std::make_unique<Proxy>();
};

void run_step(int rank) {
  const std::uint64_t late = std::uint64_t{10} * rank;
  Communicator world(0xA11, nullptr, 4, rank);
  // Ranks 0 and 2 are one pair, and 1 and 3 the other.
  Communicator pair(0xB0 + rank % 2, "tp group", 2, rank / 2);
  world.run({{all_reduce, 1 << 20, float32}}, {1000 + late, 1500});
  pair.run({{all_gather, 1024, bfloat16}}, {2000, 2040, 2, false});
  std::vector<Task> to_all;
  for (int peer = 0; peer < 4; ++peer) {
    to_all.insert(to_all.end(), {{send, 256, float32, peer}, {receive, 256, float32, peer}});
  }
  world.run(to_all, {3000, 3060, 1});
  pair.run({{send, 100, uint8, 1 - rank / 2}, {receive, 100, uint8, 1 - rank / 2}},
           {4000, 4008, 1});
  // A graph is asked for once, and CUDA's own thread launches it at each replay.
  std::vector<Task> graph{{reduce_scatter, 512, bfloat16}};
  world.ask(graph, true);
  std::jthread([&] {
    world.launch(graph, {5000, 5030});
    world.launch(graph, {6000, 6030});
  }).join();
}

void run_rank(int rank, const std::string& scenario) {
  current_device = rank;
  if (scenario == "step") return run_step(rank);
  const Task sum{all_reduce, 1024, float32};
  auto world = std::make_unique<Communicator>(0xA11, nullptr, 4, rank);
  world->run({sum}, {1000, 1100});
  world->drain();
  if (scenario == "symmetric") {
    std::vector<Task> unlaunched{{all_gather, 64, float32}};
    world->ask(unlaunched);
  } else if (scenario == "abort") {
    world->run({{all_gather, 64, float32}}, {2000, 0});
    world.reset();
    world = std::make_unique<Communicator>(0xA12, nullptr, 4, rank);
  } else if (scenario == "kill") {
    if (rank < 3) world->run({sum}, {2000, 0});
    raise(SIGKILL);
  } else if (scenario == "fork") {
    if (fork() == 0) std::exit(0);
    wait(nullptr);
  } else if (scenario.starts_with("flood")) {
    const int calls = std::stoi(scenario.substr(5));
    const auto begin = std::chrono::steady_clock::now();
    for (std::uint64_t i = 1; i <= static_cast<std::uint64_t>(calls); ++i) {
      world->run({sum}, {1000 + 200 * i, 1100 + 200 * i, 16});
    }
    const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - begin;
    std::printf("%f\n", took.count() / calls);
    return;
  }
  world->run({{broadcast, 100, float32, 1}}, {3000, 3020});
}

}  // namespace

// What the plugin asks of the libraries around it.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int ncclGetVersion(int* code) {
  *code = std::array{22304, 22501, 22605, 22707, 22809}.at(version - 1);
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int cuCtxGetDevice(int* device) {
  *device = current_device;
  return current_device < 0 ? 201 : 0;
}

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int count, char** words) {
  if (count != 3) return 2;
  version = std::stoi(words[1]);
  if (const char* rank = std::getenv("RANK")) {
    run_rank(std::stoi(rank), words[2]);
    return 0;
  }
  std::array<std::jthread, 4> gpus;
  for (int rank = 0; rank < 4; ++rank) gpus[rank] = std::jthread(run_rank, rank, words[2]);
}
