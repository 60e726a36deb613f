#include "capture/plugins/nccl_recorder.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include <dlfcn.h>
#include <nccl.h>

#include "capture/plugins/nccl_graphs.hpp"

namespace collsim::capture::nccl {
namespace {

std::atomic<Recorder*> process_recorder;

/// Calls a function of the job's own copy of a library, which the plugin therefore does not link.
/// One that is linked statically is sought in the program. -1 if it fails.
int ask_library(const char* library, const char* function) {
  void* loaded = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  const auto ask =
      reinterpret_cast<int (*)(int*)>(dlsym(loaded != nullptr ? loaded : RTLD_DEFAULT, function));
  int answer = -1;
  if (ask == nullptr || ask(&answer) != 0) answer = -1;
  if (loaded != nullptr) dlclose(loaded);
  return answer;
}

std::string library_name(int code) {
  if (code < 0) return "nccl";
  return "nccl@" + std::to_string(code / 10000) + "." + std::to_string(code / 100 % 100) + "." +
         std::to_string(code % 100);
}

/// The rank and the number of ranks, from the innermost launcher that states them.
std::pair<int, int> launched_as() {
  for (const auto& [rank_name, size_name] : {std::pair{"RANK", "WORLD_SIZE"},
                                             {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                             {"PMI_RANK", "PMI_SIZE"},
                                             {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    const char* rank = std::getenv(rank_name);
    const char* size = std::getenv(size_name);
    if (rank == nullptr || size == nullptr) continue;
    const std::pair<int, int> stated{std::strtol(rank, nullptr, 10),
                                     std::strtol(size, nullptr, 10)};
    if (stated.first >= 0 && stated.first < stated.second) return stated;
  }
  return {-1, -1};
}

struct ElementType {
  std::string_view nccl_name;
  std::string_view name;
  int size;
};

ElementType element_type(const char* nccl_name) {
  static constexpr auto types = std::to_array<ElementType>({{"ncclBfloat16", "bfloat16", 2},
                                                            {"ncclFloat32", "float", 4},
                                                            {"ncclFloat16", "half", 2},
                                                            {"ncclFloat64", "double", 8},
                                                            {"ncclInt32", "int32", 4},
                                                            {"ncclUint32", "int32", 4},
                                                            {"ncclInt64", "int64", 8},
                                                            {"ncclUint64", "int64", 8},
                                                            {"ncclFloat8e4m3", "float8", 1},
                                                            {"ncclFloat8e5m2", "float8", 1}});
  const auto found = std::ranges::find(types, nccl_name, &ElementType::nccl_name);
  // NCCL has no name for ncclUint8, and calls it "Unknown".
  return found != types.end() ? *found : ElementType{"", "int8", 1};
}

/// These releases raise no event for a broadcast's kernel, unless that is switched off.
bool hides_broadcasts(int release) {
  const char* merges = std::getenv("NCCL_ALLGATHERV_ENABLE");
  return release >= NCCL_VERSION(2, 29, 2) && release < NCCL_VERSION(2, 32, 0) &&
         (merges == nullptr || std::string_view(merges) != "0");
}

}  // namespace

Recorder::Recorder()
    : release_(ask_library("libnccl.so.2", "ncclGetVersion")),
      log_(library_name(release_), launched_as().first, launched_as().second) {}

Recorder& Recorder::open() {
  static std::mutex opening;
  const std::scoped_lock lock(opening);
  if (process_recorder == nullptr) {
    std::atexit([] {
      Recorder& recorder = current();
      // A forked child may have inherited the lock while another thread held it.
      if (recorder.log_.is_inherited()) return;
      const std::scoped_lock closing(recorder.mutex_);
      recorder.log_.close();
    });
  }
  if (process_recorder == nullptr || current().log_.is_inherited()) process_recorder = new Recorder;
  return current();
}

Recorder& Recorder::current() {
  return *process_recorder;
}

Communicator* Recorder::create_communicator(int interface) {
  const int device = ask_library("libcuda.so.1", "cuCtxGetDevice");
  const std::scoped_lock lock(mutex_);
  communicators_.push_back({WorkCounters(/*spreads_sends=*/interface < 5), device});
  return &communicators_.back();
}

void Recorder::describe(Communicator& communicator, const Identity& identity) {
  const std::scoped_lock lock(mutex_);
  if (communicator.group >= 0) return;
  communicator.group = groups_++;
  communicator.place = identity.place;
  std::array<char, 16> digits{};
  char* const first = digits.data();
  std::string name(first, std::to_chars(first, first + digits.size(), identity.hash, 16).ptr);
  if (identity.name != nullptr && *identity.name != '\0')
    name = as_word(identity.name) + "-" + name;
  log_.write("group", communicator.group, name, identity.size, identity.place, communicator.device);
}

std::int64_t Recorder::start_launch() {
  const std::scoped_lock lock(mutex_);
  return launches_++;
}

std::int64_t Recorder::add_call(Communicator& communicator, std::optional<std::int64_t> launch,
                                const Call& call) {
  const ElementType type = element_type(call.data_type);
  const std::scoped_lock lock(mutex_);
  if (launch && !times_calls()) mark_untimed(communicator, "graphs");
  if (launch && release_ < NCCL_VERSION(2, 31, 0)) {
    communicator.counters.add_call(calls_, *launch,
                                   call.peer == communicator.place ? call.message_channels : 0);
  }
  log_.write(launch ? "call" : "ask", calls_, log_.now(), launch.value_or(0), communicator.group,
             call.function, static_cast<std::int64_t>(call.count) * type.size, type.name, call.peer,
             0);
  return calls_++;
}

void Recorder::mark_untimed(Communicator& communicator, std::string_view why) {
  if (!std::exchange(communicator.is_untimed, true)) log_.write("untimed", communicator.group, why);
}

std::int64_t Recorder::add_graph_call(Communicator& communicator, const char* function) {
  const std::scoped_lock lock(mutex_);
  log_.write("graph", "call");
  if (times_calls() && !times_graphs()) log_.write("graph", "slowed");
  // The host counts such a broadcast once, and the GPU at each replay.
  if (times_calls() && hides_broadcasts(release_) && std::string_view(function) == "Broadcast") {
    mark_untimed(communicator, "counters");
  }
  has_replayed_.push_back(false);
  return std::ssize(has_replayed_) - 1;
}

void Recorder::add_replay(std::int64_t graph_call) {
  const std::scoped_lock lock(mutex_);
  if (graph_call >= std::ssize(has_replayed_) || has_replayed_[graph_call]) return;
  has_replayed_[graph_call] = true;
  log_.write("graph", "replayed");
}

void Recorder::note_graph(std::string_view what) {
  if (log_.is_inherited()) return;
  const std::scoped_lock lock(mutex_);
  log_.write("graph", what);
}

// Every collective runs on channel 0, so its stale times may yet be given back to their own calls.
// They are kept apart under an odd number.
std::optional<std::int64_t> Recorder::start_channel(Communicator& communicator,
                                                    const ChannelRun& run) {
  const Nanoseconds start = run.start ? *run.start : log_.now();
  const std::scoped_lock lock(mutex_);
  if (run.is_message) communicator.counters.add_message_channel(run.channel);
  const bool is_stale = !communicator.counters.is_in_step(run.call, run.channel);
  if (is_stale && (run.channel > 0 || !run.start)) return std::nullopt;
  const std::int64_t number = 2 * run.call + (is_stale ? 1 : 0);
  Running& running = running_[number];
  running.start = running.channels++ == 0 ? start : std::min(running.start, start);
  running.is_on_host_clock = !run.start;
  return number;
}

void Recorder::time_channel(std::int64_t run, Nanoseconds end) {
  const std::scoped_lock lock(mutex_);
  const auto found = running_.find(run);
  if (found != running_.end()) found->second.end = std::max(found->second.end, end);
}

// NCCL may report fewer channels than it announced, so none is waited for. A call whose channels
// do not all overlap gets several lines, which the reader joins.
void Recorder::stop_channel(std::int64_t run) {
  const std::scoped_lock lock(mutex_);
  const auto found = running_.find(run);
  if (found == running_.end() || --found->second.channels > 0) return;
  const Running& running = found->second;
  log_.write(run % 2 == 0 ? "ran" : "stale", run / 2, running.start,
             running.is_on_host_clock ? log_.now() : running.end);
  running_.erase(found);
}

}  // namespace collsim::capture::nccl
