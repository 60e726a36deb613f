// NCCL without a GPU. Ranks pass their data as files, so they may be in any processes, and sums use
// CUDA's own number types. Each `require` is a rule from NCCL's header or user guide.

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <thread>

#include <nccl.h>
#include <unistd.h>

#include "collsim/core/files.hpp"
#include "collsim/core/text.hpp"
#include "collsim/replay/protocol/channel.hpp"
#include "collsim/replay/protocol/launcher.hpp"
#include "cuda_double.hpp"
#include "fault.hpp"

using namespace collsim;
using namespace collsim::doubles;

// NOLINTNEXTLINE(readability-identifier-naming): NCCL's name
struct ncclComm {
  std::string id;
  int ranks = 0;
  int rank = 0;
  int device = 0;
  bool is_blocking = true;
  bool is_finalized = false;
  bool is_freed = false;
  ncclResult_t error = ncclSuccess;
  std::shared_ptr<Work> in_progress;
  std::map<std::string, int> sequences;
  std::shared_ptr<int> graphs = std::make_shared<int>();
};

namespace {

struct Call {
  std::string name;
  const void* in;
  void* out;
  std::size_t count;
  ncclDataType_t type;
  int peer;
  ncclComm_t comm;
  cudaStream_t stream;
  bool is_captured = false;

  bool is_pair() const { return name == "send" || name == "recv"; }
};

struct OpenGroup {
  int depth = 0;
  bool has_failed = false;
  std::vector<Call> calls;
  std::vector<ncclComm_t> joining, finalizing, aborting;
};

struct Kernel {
  ncclComm_t comm;
  bool has_ended = false;
};

thread_local OpenGroup open_group;
std::vector<ncclComm_t> all_comms;
std::map<int, std::vector<std::shared_ptr<Kernel>>> running_kernels;  // by device

int library_version() {
  return setting_or("COLLSIM_TEST_NCCL", NCCL_VERSION_CODE);
}

/// Whether the list of an entry in NCCL_ALGO leaves an algorithm for a call. Nothing if it has a
/// name that NCCL does not know.
std::optional<bool> list_serves(std::string_view list, const std::string& call) {
  const std::map<std::string, std::string_view> served{
      {"ring", "all_reduce all_gather reduce_scatter broadcast reduce"},
      {"tree", "all_reduce"},
      {"collnetdirect", "all_reduce all_gather reduce_scatter"},
      {"collnetchain", "all_reduce"},
      {"nvls", "all_reduce all_gather reduce_scatter"},
      {"nvlstree", "all_reduce"},
      {"pat", "all_gather reduce_scatter"}};
  bool serves = false;
  for (const std::string_view name : split(list, ",")) {
    const auto found = served.find(lower(name));
    if (found == served.end()) return std::nullopt;
    serves |= std::ranges::count(split(found->second), call) > 0;
  }
  return serves;
}

/// As graph/tuning.cc reads it. Before 2.24 a call that is left with nothing takes ring.
void check_algorithms(const Call& call) {
  const std::string value = replay::variable("NCCL_ALGO");
  if (library_version() < NCCL_VERSION(2, 24, 0)) {
    return require(!contains(value, ":"), "NCCL_ALGO is a plain list before 2.24");
  }
  bool has_algorithm = true;
  for (const std::string_view entry : split(value, ";")) {
    const auto halves = split(entry, ":");
    const std::optional<bool> serves = list_serves(halves.back(), call.name);
    require(serves.has_value(), "NCCL_ALGO names only NCCL's algorithms");
    if (halves.size() == 1 || lower(halves.front()) == folded(call.name)) has_algorithm = *serves;
  }
  require(has_algorithm || call.is_pair(), "NCCL_ALGO leaves a collective an algorithm");
}

std::size_t piece_of(const Call& call);

/// Logs how NCCL would run the call, as far as its variables decide that.
void log_way(const Call& call) {
  if (call.is_captured && setting_or("NCCL_GRAPH_REGISTER", 1) != 0)
    log_call("registered a buffer");
  if (!call.comm->is_blocking) return;
  if (call.name == "send") {
    const std::string limit = replay::variable("NCCL_P2P_LL_THRESHOLD");
    const bool is_ll = piece_of(call) <= (limit.empty() ? 16'384 : std::stoull(limit));
    if (!limit.empty()) log_call(is_ll ? "sent under LL" : "sent under Simple");
  } else if (contains(lower(replay::variable("NCCL_ALGO")), "nvls")) {
    log_call(fmt::format(
        "NVLS on {} channels",
        std::max(setting_or("NCCL_MIN_CTAS", 1), std::min(setting_or("NCCL_MAX_CTAS", 64), 16))));
  }
}

/// With the implicit order, a kernel waits for the start of the one before, or else for its end.
bool orders_by_start(bool is_captured) {
  return setting_or("COLLSIM_TEST_DRIVER", CUDART_VERSION) >= (is_captured ? 12'090 : 12'030);
}

template <typename Visit>
auto with_type(ncclDataType_t type, Visit visit) {
  if (type == ncclInt8 || type == ncclUint8) return visit(std::uint8_t());
  if (type == ncclInt32) return visit(std::int32_t());
  if (type == ncclInt64) return visit(std::int64_t());
  if (type == ncclFloat16) return visit(__half());
  if (type == ncclBfloat16) return visit(__nv_bfloat16());
  if (type == ncclFloat32) return visit(float());
  if (type == ncclFloat64) return visit(double());
  return visit(__nv_fp8_e4m3());
}

std::size_t piece_of(const Call& call) {
  return call.count * with_type(call.type, [](auto value) { return sizeof value; });
}

std::size_t input_of(const Call& call) {
  if (call.name == "recv" || (call.name == "broadcast" && call.peer != call.comm->rank)) return 0;
  return piece_of(call) * (call.name == "reduce_scatter" ? call.comm->ranks : 1);
}

std::size_t output_of(const Call& call) {
  if (call.name == "send" || (call.name == "reduce" && call.peer != call.comm->rank)) return 0;
  return piece_of(call) * (call.name == "all_gather" ? call.comm->ranks : 1);
}

std::string signature_of(const Call& call) {
  return fmt::format("{} {} {} {} {}\n", call.is_pair() ? "pair" : call.name, call.count,
                     static_cast<int>(call.type), call.is_pair() ? 0 : call.peer, call.is_captured);
}

void post(const std::string& path, const Call& call) {
  write_file(path, signature_of(call).append(static_cast<const char*>(call.in), input_of(call)));
}

std::string fetch(const std::string& path, const Call& call) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string text = bytes.str();
  require(text.starts_with(signature_of(call)),
          "members make the same call, with the same count, type and root, captured or not");
  return text.substr(signature_of(call).size());
}

void add_up(const Call& call, const std::vector<std::string>& inputs) {
  const std::size_t first = call.name == "reduce_scatter" ? call.comm->rank * call.count : 0;
  with_type(call.type, [&]<typename Number>(Number number) {
    for (std::size_t i = 0; i < call.count; ++i) {
      Number sum(0.0F);
      for (const std::string& input : inputs) {
        std::memcpy(static_cast<void*>(&number), &input[(first + i) * sizeof number],
                    sizeof number);
        if constexpr (std::is_integral_v<Number>) {
          sum = static_cast<Number>(static_cast<std::uint64_t>(sum) + number);
        } else {
          sum = Number(static_cast<float>(sum) + static_cast<float>(number));
        }
      }
      static_cast<Number*>(call.out)[i] = sum;
    }
  });
}

bool all_have_posted(const std::string& stem, int ranks) {
  for (int rank = 0; rank < ranks; ++rank) {
    if (!std::filesystem::exists(stem + std::to_string(rank))) return false;
  }
  return true;
}

Work start_collective(const Call& call) {
  ncclComm_t comm = call.comm;
  const std::string fault =
      fault_at("kill async hang corrupt", setting_or("RANK", comm->device), call.count);
  if (fault == "kill") std::raise(SIGKILL);
  if (fault == "async") comm->error = ncclRemoteError;
  if (fault == "hang" || fault == "async") return [] { return false; };
  const std::string stem = test_file(fmt::format("{}.{}.", comm->id, comm->sequences[""]++));
  post(stem + std::to_string(comm->rank), call);
  return [call, stem, fault] {
    if (!all_have_posted(stem, call.comm->ranks)) return false;
    std::vector<std::string> inputs(call.comm->ranks);
    for (int r = 0; r < call.comm->ranks; ++r) inputs[r] = fetch(stem + std::to_string(r), call);
    auto* out = static_cast<char*>(call.out);
    if (call.name == "all_gather") {
      for (const std::string& input : inputs) out = std::ranges::copy(input, out).out;
    } else if (call.name == "broadcast") {
      std::ranges::copy(inputs[call.peer], out);
    } else if (output_of(call) > 0) {
      add_up(call, inputs);
    }
    if (fault == "corrupt") *static_cast<char*>(call.out) ^= 1;
    return true;
  };
}

/// A send ends only once it is received.
Work start_pair(const Call& call) {
  const bool sends = call.name == "send";
  const int rank = call.comm->rank;
  const std::string ends =
      fmt::format("{}to{}", sends ? rank : call.peer, sends ? call.peer : rank);
  const std::string path = test_file(
      fmt::format("{}.{}.{}", call.comm->id, ends, call.comm->sequences[call.name + ends]++));
  if (sends) post(path, call);
  return [call, path, sends] {
    if (!std::filesystem::exists(path) || sends) return sends && !std::filesystem::exists(path);
    std::ranges::copy(fetch(path, call), static_cast<char*>(call.out));
    return std::filesystem::remove(path);
  };
}

/// The calls of one group on one stream, which progress side by side.
Work launch_kernel(const std::vector<Call>& calls) {
  ncclComm_t comm = calls.front().comm;
  auto& running = running_kernels[comm->device];
  std::erase_if(running, [](const auto& kernel) { return kernel->has_ended; });
  const auto earlier = running;
  const auto own = running.emplace_back(std::make_shared<Kernel>(Kernel{comm}));
  return [=, works = std::optional<std::vector<Work>>()]() mutable {
    for (const auto& kernel : earlier) {
      if (kernel->has_ended) continue;
      require(kernel->comm == comm || (library_version() >= NCCL_VERSION(2, 26, 0) &&
                                       setting_or("NCCL_LAUNCH_ORDER_IMPLICIT", 0) == 1),
              "a device's communicators are ordered, by streams or by NCCL_LAUNCH_ORDER_IMPLICIT");
      if (kernel->comm != comm && !orders_by_start(calls.front().is_captured)) {
        log_call("serialised by NCCL");
      }
      return false;
    }
    if (!works) {
      works.emplace();
      for (const Call& call : calls) {
        works->push_back(call.is_pair() ? start_pair(call) : start_collective(call));
      }
    }
    std::erase_if(*works, [](const Work& work) { return work(); });
    return own->has_ended = works->empty();
  };
}

void check_local_ranks(const std::vector<Call>& calls) {
  for (const Call& call : calls) {
    for (ncclComm_t other : all_comms) {
      if (other->id != call.comm->id || (call.is_pair() && other->rank != call.peer)) continue;
      require(std::ranges::count(calls, other, &Call::comm) > 0,
              "a thread makes a call for all of its devices in one group");
    }
  }
}

/// What is left of a group once ncclGroupEnd is called.
Work finish(const OpenGroup& group) {
  std::map<cudaStream_t, std::vector<Call>> by_stream;
  for (const Call& call : group.calls) {
    by_stream[call.stream].push_back(call);
    call.stream->is_launch_pending = true;
  }
  return [group, by_stream, polls = 0]() mutable {
    const auto is_whole = [](ncclComm_t comm) {
      return all_have_posted(test_file(comm->id + ".joined"), comm->ranks);
    };
    if (++polls < 3 || !std::ranges::all_of(group.joining, is_whole)) return false;
    for (const auto& [stream, calls] : std::exchange(by_stream, {})) {
      stream->is_launch_pending = false;
      enqueue(stream, [own = calls] { return launch_kernel(own); }, calls.front().comm->graphs);
    }
    return true;
  };
}

void require_ready(ncclComm_t comm) {
  require(comm != nullptr && !comm->is_freed, "a communicator is not used once it is freed");
  require(!comm->in_progress, "a communicator is not used while a call on it is in progress");
  require(comm->error == ncclSuccess, "a communicator that has failed is only aborted");
}

void release(ncclComm_t comm, const char* function) {
  require(!std::exchange(comm->is_freed, true), "a communicator is freed once");
  require(comm->graphs.use_count() == 1, "graphs are destroyed before their communicators");
  log_call(function);
}

ncclResult_t add_call(Call call) {
  const auto lock = lock_runtime();
  ncclComm_t comm = call.comm;
  require_ready(comm);
  require(!comm->is_finalized, "a finalized communicator takes no calls");
  require(call.peer >= 0 && call.peer < comm->ranks, "a peer or root is a member");
  require(call.stream->device == comm->device, "a stream is of its communicator's device");
  require(call.type <= ncclBfloat16 || setting_or("COLLSIM_TEST_CAPABILITY", 9) >= 9,
          "FP8 needs compute capability 9.0");
  require_memory(comm->device, call.in, input_of(call));
  require_memory(comm->device, call.out, output_of(call));
  call.is_captured = call.stream->capture != nullptr;
  check_algorithms(call);
  log_way(call);
  ncclGroupStart();
  if (call.count > 0 || call.is_pair()) open_group.calls.push_back(call);
  const std::string fault = fault_at("block error", setting_or("RANK", comm->device), call.count);
  while (fault == "block") pause();
  open_group.has_failed |= fault == "error";
  const ncclResult_t ended = ncclGroupEnd();
  return fault == "error" ? ncclSystemError : ended;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NCCL's names
ncclResult_t ncclGetVersion(int* version) {
  return *version = library_version(), ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "remote process exited" : "unhandled system error";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) {
  return "";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  fmt::format("id{}x{}", getpid(), replay::now().count()).copy(id->internal, sizeof id->internal);
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  return ++open_group.depth, ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  const auto lock = lock_runtime();
  require(open_group.depth > 0, "a group ends after it starts");
  if (--open_group.depth > 0) return ncclSuccess;
  const OpenGroup group = std::exchange(open_group, {});
  if (group.has_failed) return ncclSystemError;
  for (ncclComm_t comm : group.aborting) release(comm, "ncclCommAbort");
  require(group.joining.empty() || group.calls.empty(), "a group that joins makes no calls");
  check_local_ranks(group.calls);
  std::set<ncclComm_t> used(group.joining.begin(), group.joining.end());
  used.insert(group.finalizing.begin(), group.finalizing.end());
  for (const Call& call : group.calls) used.insert(call.comm);
  if (used.empty()) return ncclSuccess;
  const bool blocks = (*used.begin())->is_blocking;
  const auto rest = std::make_shared<Work>(finish(group));
  for (ncclComm_t comm : used) {
    require(comm->is_blocking == blocks, "a group's communicators all block, or none does");
    if (!blocks) comm->in_progress = rest;
  }
  while (blocks && !(*rest)()) std::this_thread::sleep_for(Seconds(20e-6));
  return blocks ? ncclSuccess : ncclInProgress;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  const auto lock = lock_runtime();
  require(config->magic == 0xcafebeef && config->size == sizeof *config,
          "a configuration starts from NCCL_CONFIG_INITIALIZER");
  require(rank >= 0 && rank < ranks, "a rank is within its communicator");
  *comm = new ncclComm{id.internal, ranks, rank, current_device(),
                       setting_or("NCCL_COMM_BLOCKING", config->blocking) != 0};
  all_comms.push_back(*comm);
  log_call(
      fmt::format("ncclCommInitRankConfig {}", (*comm)->is_blocking ? "blocking" : "non-blocking"));
  const char* host = std::getenv("NCCL_HOSTID");
  const std::string seat =
      fmt::format("{}.{}.gpu{}", id.internal, host ? host : replay::host_name(), current_device());
  require(std::filesystem::create_directory(test_file(seat)), "ranks of one host share no GPU");
  if (fault_at("absent", setting_or("RANK", 0), 0).empty()) {
    write_file(test_file(fmt::format("{}.joined{}", id.internal, rank)), "");
  }
  ncclGroupStart();
  open_group.joining.push_back(*comm);
  return ncclGroupEnd();
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  const auto lock = lock_runtime();
  require(comm != nullptr && !comm->is_freed, "a communicator is not used once it is freed");
  if (comm->in_progress && (*comm->in_progress)()) comm->in_progress.reset();
  *state = comm->in_progress ? ncclInProgress : comm->error;
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  require_ready(comm);
  require(!std::exchange(comm->is_finalized, true), "a communicator is finalized once");
  log_call("ncclCommFinalize");
  ncclGroupStart();
  open_group.finalizing.push_back(comm);
  return ncclGroupEnd();
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  require_ready(comm);
  require(comm->is_finalized, "a communicator is finalized first, or destroying it may block");
  return release(comm, "ncclCommDestroy"), ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  ncclGroupStart();
  open_group.aborting.push_back(comm);
  return ncclGroupEnd();
}

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  require(op == ncclSum, "the double only adds");
  return add_call({"all_reduce", in, out, count, type, 0, comm, stream});
}

ncclResult_t ncclReduceScatter(const void* in, void* out, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  require(op == ncclSum, "the double only adds");
  return add_call({"reduce_scatter", in, out, count, type, 0, comm, stream});
}

ncclResult_t ncclReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  require(op == ncclSum, "the double only adds");
  return add_call({"reduce", in, out, count, type, root, comm, stream});
}

ncclResult_t ncclAllGather(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return add_call({"all_gather", in, out, count, type, 0, comm, stream});
}

ncclResult_t ncclBroadcast(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  return add_call({"broadcast", in, out, count, type, root, comm, stream});
}

ncclResult_t ncclSend(const void* in, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add_call({"send", in, nullptr, count, type, peer, comm, stream});
}

ncclResult_t ncclRecv(void* out, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add_call({"recv", out, out, count, type, peer, comm, stream});
}
// NOLINTEND(readability-identifier-naming)
