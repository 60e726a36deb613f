// Stands in for NCCL towards a profiler plugin: usage `nccl_double INTERFACE_VERSION SCENARIO`.
//
// It loads the plugin and raises events as src/plugin/profiler.cc, src/enqueue.cc and
// src/transport/profiler.cc do in NCCL 2.23 to 2.30. It shares no declaration with the plugin:
// descriptors are bytes at the offsets that NCCL's headers give, with rubbish between them. With
// RANK set it is that one of four processes, and otherwise one process with a thread for each GPU.
// COLLSIM_TEST_NCCL gives a release, such as 23007, in place of the interface's usual one.

#include <algorithm>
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
#include <utility>
#include <vector>

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

int version = 5;
int release = 0;
/// One for the process, which NCCL reads at each call of its API before it raises any event.
int event_mask = 0;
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
  int mask = 0;

  bool is_message() const { return function.code >= send.code; }
};

/// When a kernel runs on the GPU, in microseconds.
struct Kernel {
  std::uint64_t start;
  std::uint64_t end;  ///< 0 if it hangs
  int channels = 4;
  bool channels_overlap = true;  ///< in the proxy's reports
  bool uses_network = false;
};

/// Calls CUDA as a library that the program opened privately would: a preloaded function comes
/// first.
template <typename Argument>
void call_cuda(const char* name, Argument argument) {
  static void* const runtime = dlopen(CUDART, RTLD_NOW | RTLD_LOCAL);
  void* function = dlsym(RTLD_DEFAULT, name);
  if (function == nullptr) function = dlsym(runtime, name);
  require(reinterpret_cast<int (*)(void*, Argument)>(function)(nullptr, argument) == 0,
          "CUDA's calls succeed");
}

void capture_graph(const std::function<void()>& calls) {
  int status = 0;
  call_cuda("cudaStreamBeginCapture", 0);
  call_cuda("cudaStreamIsCapturing", &status);
  require(status == 1, "a capture reaches CUDA");
  calls();
  call_cuda("cudaStreamEndCapture", &status);
}

/// The times that a GPU files for a channel, as in src/device/common.h.
struct ChannelTimes {
  struct Filed {
    std::uint64_t counter = 0, start = 0, end = 0;
  };

  std::uint64_t on_gpu = 0;
  std::uint64_t on_host = 0;
  std::array<Filed, 64> filed;
};

/// What the proxy reads for one task on one channel.
struct Report {
  void* task;
  int channel;
  ChannelTimes::Filed times;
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
      : hash_(hash), name_(name), size_(size), place_(place), device_(current_device) {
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
    if (version < 4) init(&context_, &event_mask);
    if (version == 4) init(&context_, &event_mask, name, hash, 1, size, place, nullptr);
    if (version == 5) init(&context_, hash, &event_mask, name, 1, size, place, nullptr);
    require(event_mask < (version < 3   ? 1 << 6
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
    for (Task& task : tasks) {
      task.mask = hides(task) ? 0 : __atomic_load_n(&event_mask, __ATOMIC_RELAXED);
    }
    void* api_group = version == 5 ? start(Descriptor(group_api, nullptr, 0)) : nullptr;
    if (api_group != nullptr) plugin.table->record(api_group, 23, nullptr);
    for (Task& task : tasks) {
      if (version == 5) {
        Descriptor event(task.is_message() ? p2p_api : coll_api, api_group, 0);
        event.set(24, task.function.text).set(32, task.count).set(40, task.type.text);
        task.is_message() ? event.set(56, is_for_graph)
                          : event.set(48, task.peer).set(64, is_for_graph);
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
    void* plan = start_tasks(tasks);
    // The proxy may report before the calls are stopped, or long after.
    const auto report = [this, reports = run_on_gpu(tasks, kernel, true), kernel] {
      report_channels(reports, kernel.channels_overlap);
    };
    proxy_ ? proxy_->post(report) : report();
    stop_tasks(tasks, plan);
  }

  /// Returns a function that replays the graph, with the kernel so many microseconds later.
  std::function<void(std::uint64_t)> add_to_graph(std::vector<Task> tasks, Kernel kernel) {
    ask(tasks, true);
    const bool has_callback = kernel.uses_network || (tasks.front().mask & kernel_channel) != 0;
    if (has_callback && !kernel.uses_network) std::puts("a graph has a host callback");
    if (!has_callback && version >= 4) stop_tasks(tasks, start_tasks(tasks));
    // The host counts an untimed call here, and at no replay.
    if ((tasks.front().mask & kernel_channel) == 0) {
      for (int channel = 0; channel < kernel.channels; ++channel) ++channels_[channel].on_host;
    }
    return [=, this](std::uint64_t later) {
      Kernel replayed = kernel;
      replayed.start += later;
      replayed.end += later;
      std::vector<Task> own = tasks;
      // CUDA's own thread runs the callback.
      std::jthread([&] {
        void* plan = has_callback ? start_tasks(own) : nullptr;
        report_channels(run_on_gpu(own, replayed, false), true);
        if (has_callback) stop_tasks(own, plan);
      });
    };
  }

  void run(std::vector<Task> tasks, Kernel kernel) {
    ask(tasks);
    launch(std::move(tasks), kernel);
  }

  /// Waits for the proxy's reports. Later ones come from the calling thread.
  void drain() { proxy_.reset(); }

 private:
  /// From 2.29.2 a broadcast's task is made anew, without its mask.
  static bool hides(const Task& task) {
    const char* merges = std::getenv("NCCL_ALLGATHERV_ENABLE");
    return task.function.code == broadcast.code && release >= 22902 && release < 23200 &&
           (merges == nullptr || merges != std::string("0"));
  }

  void* start_tasks(std::vector<Task>& tasks) {
    void* plan = start(Descriptor(group, nullptr, 0));
    for (Task& task : tasks) task.handle = task.mask != 0 ? start(describe(task, plan)) : nullptr;
    return plan;
  }

  static void stop_tasks(const std::vector<Task>& tasks, void* plan) {
    for (const Task& task : tasks) stop(task.handle);
    stop(plan);
  }

  /// A send takes a channel for each 64 KiB, up to four.
  static int parts_of(const Task& task) {
    return static_cast<int>(std::clamp<std::size_t>(task.count * 4 / 65536, 1, 4));
  }

  /// A send and a receive share the channels of their round. That with oneself is round 0.
  int channel_of(const Task& task, int part) const {
    const int ahead = task.function.code == send.code ? task.peer - place_ : place_ - task.peer;
    const int round = (ahead + size_) % size_;
    const auto reversed = [](int two_bits) { return 16 * (two_bits % 2) + 8 * (two_bits / 2); };
    return version < 5 ? round + reversed(part) : reversed(round) + part;
  }

  /// The first channel starts first and the last ends last. Each GPU's clock has its own offset.
  std::vector<Report> run_on_gpu(const std::vector<Task>& tasks, Kernel kernel, bool is_eager) {
    const auto gpu_time = [&](std::uint64_t microseconds) {
      return 1'700'000'000'000'000'000 + std::uint64_t{7'000'000} * device_ + microseconds * 1000;
    };
    std::vector<Report> reports;
    for (const Task& task : tasks) {
      const bool is_timed = (task.mask & kernel_channel) != 0;
      const bool is_skipped = task.is_message() && task.peer == place_ && release < 23100;
      const int parts = task.is_message() ? parts_of(task) : kernel.channels;
      for (int part = 0; part < parts; ++part) {
        const int number = task.is_message() ? channel_of(task, part) : part;
        ChannelTimes& channel = channels_[number];
        // Each scenario has a round's send before its receive.
        if (task.function.code != receive.code) {
          const std::uint64_t counter = ++channel.on_gpu;
          const std::uint64_t end = kernel.end == 0 ? 0 : gpu_time(kernel.end) - (parts - 1 - part);
          if (is_timed) channel.filed[counter % 64] = {counter, gpu_time(kernel.start) + part, end};
          if (!is_skipped && (is_timed || is_eager)) ++channel.on_host;
        }
        if (!is_timed || is_skipped) continue;
        const ChannelTimes::Filed& filed = channel.filed[channel.on_host % 64];
        require(filed.counter >= channel.on_host, "the proxy waits only for times that will come");
        reports.push_back({task.handle, number, filed});
      }
    }
    return reports;
  }

  void* start(Descriptor event) {
    void* handle = nullptr;
    if (context_ != nullptr)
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
    if (version >= 4 && is_message) event.set(60, static_cast<std::uint8_t>(parts_of(task)));
    if (version == 5) event.set(is_message ? 64 : 104, plan);
    version == 1 ? event.set(function, task.function.code).set(type, task.type.code)
                 : event.set(function, task.function.text).set(type, task.type.text);
    return event.set(count, task.count).set(peer, task.peer);
  }

  void report_channels(const std::vector<Report>& reports, bool overlap) {
    std::vector<std::pair<void*, std::uint64_t>> open;
    const auto finish = [&] {
      for (auto [handle, end] : std::exchange(open, {})) {
        if (handle == nullptr || end == 0) continue;
        if (version >= 4) plugin.table->record(handle, 22, &end);
        stop(handle);
      }
    };
    for (const Report& report : reports) {
      Descriptor event(kernel_channel, report.task, 0);
      event.set(24, static_cast<std::uint8_t>(report.channel));
      if (version >= 4) event.set(32, report.times.start);
      open.emplace_back(start(event), report.times.end);
      if (!overlap) finish();
    }
    finish();
  }

  std::uint64_t hash_;
  const char* name_;
  int size_;
  int place_;
  int device_;
  void* context_ = nullptr;
  std::array<ChannelTimes, 32> channels_;
  std::unique_ptr<Proxy> proxy_ = std::make_unique<Proxy>();
};

std::vector<Task> all_to_all(int rank, std::size_t count) {
  std::vector<Task> tasks;
  for (int round = 0; round < 4; ++round) {
    tasks.push_back({send, count, float32, (rank + round) % 4});
    tasks.push_back({receive, count, float32, (rank + 4 - round) % 4});
  }
  return tasks;
}

void run_step(int rank) {
  const std::uint64_t late = std::uint64_t{10} * rank;
  Communicator world(0xA11, nullptr, 4, rank);
  // Ranks 0 and 2 are one pair, and 1 and 3 the other.
  Communicator pair(0xB0 + rank % 2, "tp group", 2, rank / 2);
  world.run({{all_reduce, 1 << 20, float32}}, {1000 + late, 1500});
  pair.run({{all_gather, 1024, bfloat16}}, {2000, 2040, 2, false});
  world.run(all_to_all(rank, 256), {3000, 3060});
  pair.run({{send, 100, uint8, 1 - rank / 2}, {receive, 100, uint8, 1 - rank / 2}},
           {4000, 4008, 1});
  // The program has CUDA's runtime linked in, so no plugin sees the capture begin.
  world.drain();
  const auto replay =
      world.add_to_graph({{reduce_scatter, 512, bfloat16}}, {5000, 5030, 4, true, true});
  replay(0);
  replay(1000);
}

/// A letter for each call, 3 ms apart: `a` is a small all-to-all and `A` one on four channels for
/// each peer, `R` an all-reduce on 16 channels and `r` one on one, `b` a broadcast. Call i takes
/// 50 + 10 i us. After a leading `-`, each channel's report ends before the next begins.
void run_letters(int rank, std::string letters) {
  const bool overlap = !letters.starts_with('-');
  if (!overlap) letters.erase(0, 1);
  Communicator world(0xA11, nullptr, 4, rank);
  for (std::uint64_t i = 0; i < letters.size(); ++i) {
    const char letter = letters[i];
    const Kernel kernel{3000 * (i + 1), 3000 * (i + 1) + 50 + 10 * i, letter == 'r' ? 1 : 16,
                        overlap};
    if (letter == 'a' || letter == 'A') {
      world.run(all_to_all(rank, letter == 'a' ? 256 : 1 << 18), kernel);
    } else {
      world.run({{letter == 'b' ? broadcast : all_reduce, letter == 'r' ? 1U : 1U << 20, float32}},
                kernel);
    }
  }
}

/// An all-reduce, a graph that is replayed twice, and another all-reduce.
void run_graph(int rank, const std::string& kind) {
  Communicator world(0xA11, nullptr, 4, rank);
  world.drain();
  const Task sum{all_reduce, 1024, float32};
  world.run({sum}, {1000, 1100});
  std::function<void(std::uint64_t)> replay = [](std::uint64_t /*later*/) {};
  capture_graph([&] {
    if (kind == "compute") return;
    std::vector<Task> calls{{kind == "broadcast" ? broadcast : all_gather, 64, float32}};
    if (kind == "symmetric") return world.ask(calls, true);
    replay = world.add_to_graph(calls, {2000, 2030, 4, true, kind == "network"});
  });
  replay(0);
  replay(1000);
  world.run({sum}, {4000, 4200});
}

void run_rank(int rank, const std::string& scenario) {
  current_device = rank;
  if (scenario == "step") return run_step(rank);
  if (scenario.starts_with("calls:")) return run_letters(rank, scenario.substr(6));
  if (scenario.starts_with("graph:")) return run_graph(rank, scenario.substr(6));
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
  *code = release;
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
  const char* given = std::getenv("COLLSIM_TEST_NCCL");
  release = given != nullptr ? std::stoi(given)
                             : std::array{22304, 22501, 22605, 22707, 22809}.at(version - 1);
  if (const char* rank = std::getenv("RANK")) {
    run_rank(std::stoi(rank), words[2]);
    return 0;
  }
  std::array<std::jthread, 4> gpus;
  for (int rank = 0; rank < 4; ++rank) gpus[rank] = std::jthread(run_rank, rank, words[2]);
}
