// NCCL on CUDA, with one thread for all of the process's GPUs.

#include <cstdlib>
#include <fstream>

#include "collsim/core/text.hpp"
#include "collsim/replay/protocol/launcher.hpp"
#include "nccl/driver.hpp"
#include "nccl/library.hpp"
#include "nccl/playback.hpp"

namespace collsim::replay {
namespace {

/// As NCCL tells hosts apart.
std::string host_identity() {
  if (std::string given = variable("NCCL_HOSTID"); !given.empty()) return given;
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return host_name() + boot;
}

std::string cuda_version(cudaError_t (*query)(int*)) {
  int version = 0;
  check_cuda(query(&version), "asking for CUDA's version");
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

/// Without NCCL's implicit order, kernels of two communicators can keep each other off a GPU for
/// ever. Under an older driver that order waits for a kernel's end, and so allows no overlap
/// either.
bool can_overlap_communicators(int version, bool uses_graphs) {
  int driver = 0;
  // Where it fails there is no GPU, which is said later.
  cudaDriverGetVersion(&driver);
  return version >= NCCL_VERSION(2, 26, 0) && driver >= (uses_graphs ? 12'090 : 12'030);
}

/// NCCL reads these when its first communicator forms.
void set_nccl_variables(const WorkerOptions& options, int version) {
  for (const auto& [name, value] : nccl::variables_for(options.forced, version % 10000 / 100)) {
    setenv(name.c_str(), value.c_str(), 1);
  }
  // A capture would register the buffers, and so change more than the launch.
  if (options.uses_graphs) setenv("NCCL_GRAPH_REGISTER", "0", 0);
  if (!options.overlaps_communicators) return;
  const bool can_overlap = can_overlap_communicators(version, options.uses_graphs);
  setenv("NCCL_LAUNCH_ORDER_IMPLICIT", can_overlap ? "1" : "0", can_overlap ? 0 : 1);
}

class NcclBackend : public Backend {
 public:
  explicit NcclBackend(Heartbeat& heartbeat)
      : heartbeat_(heartbeat), communicators_(gpus_, heartbeat) {}

  ProcessShape open(const WorkerOptions& options) override {
    const LaunchedProcess place = launched_process().value_or(LaunchedProcess());
    // CUDA and NCCL read their variables once, so these come before any call of either.
    if (options.shares_gpus) {
      setenv("NCCL_HOSTID", fmt::format("collsim-{}", place.process).c_str(), 1);
    }
    // Streams that share one of these queues wait for each other. CUDA has 32 at most.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
    const std::string file = load_nccl();
    const int version = nccl_version();
    set_nccl_variables(options, version);
    chains_calls_ =
        version < NCCL_VERSION(2, 26, 0) || variable("NCCL_LAUNCH_ORDER_IMPLICIT") != "1";
    const std::string number =
        fmt::format("{}.{}.{}", version / 10000, version % 10000 / 100, version % 100);
    take_gpus(options.gpus, place.local_process, fmt::format("NCCL {} is in {}", number, file));
    ProcessShape shape{
        host_identity(), "nccl@" + number,
        fmt::format("NCCL {}, CUDA {}, driver for CUDA {}", number,
                    cuda_version(cudaRuntimeGetVersion), cuda_version(cudaDriverGetVersion))};
    shape.library_file = file;
    for (const Gpu& gpu : gpus_) {
      shape.devices.push_back(gpu.shape());
      shape.devices.back().sums_float8 &=
          std::min(version, NCCL_VERSION_CODE) >= NCCL_VERSION(2, 24, 0);
    }
    return shape;
  }

  std::string make_id() override { return make_nccl_id(); }

  void connect(int first_rank, const NewCommunicator& communicator) override {
    communicators_.add(first_rank, communicator);
  }

  void reserve(Bytes size) override {
    for (Gpu& gpu : gpus_) gpu.reserve(size);
    drain();
  }

  void write(int rank, Bytes offset, std::span<const std::byte> bytes) override {
    copy(gpus_[rank], gpus_[rank].buffer() + offset, bytes.data(), bytes.size(),
         cudaMemcpyHostToDevice);
  }
  void read(int rank, Bytes offset, std::span<std::byte> bytes) override {
    copy(gpus_[rank], bytes.data(), gpus_[rank].buffer() + offset, bytes.size(),
         cudaMemcpyDeviceToHost);
  }

  void run_step(std::span<const Batch> step) override {
    communicators_.issue(step, /*on_own_streams=*/false);
    drain();
  }

  void load(const Script& script) override {
    playback_.emplace(script, gpus_, communicators_, heartbeat_, chains_calls_);
    communicators_.connect_pairs(script);
    drain();
  }

  Timings run(const RunOptions& options) override { return playback_->run(options); }

  void close() override {
    playback_.reset();
    communicators_.close();
  }
  void abort() override {
    playback_.reset();
    communicators_.abort();
  }
  bool can_be_cancelled() const override { return true; }

 private:
  void take_gpus(int wanted, int local_process, std::string_view found) {
    int visible = 0;
    const cudaError_t code = cudaGetDeviceCount(&visible);
    if (code != cudaSuccess || visible == 0) {
      throw RuntimeFailure(fmt::format("no GPU can be used: {}. {}", why_no_gpu(code), found));
    }
    if (wanted > visible) {
      throw RuntimeFailure(
          fmt::format("{} ranks need as many GPUs, and it sees {}", wanted, visible));
    }
    // A launcher that binds a GPU to each process leaves it only that one to see.
    const int first = wanted == 1 ? local_process % visible : 0;
    for (int i = 0; i < (wanted == 0 ? visible : wanted); ++i) gpus_.emplace_back(first + i);
  }

  void copy(const Gpu& gpu, void* to, const void* from, std::size_t size, cudaMemcpyKind kind) {
    gpu.select();
    check_cuda(cudaMemcpyAsync(to, from, size, kind, gpu.stream()), "cudaMemcpyAsync");
    communicators_.wait_for(gpu.mark_end());
    heartbeat_.throw_if_cancelled();
  }

  void drain() {
    for (const Gpu& gpu : gpus_) communicators_.wait_for(gpu.mark_end());
  }

  Heartbeat& heartbeat_;
  std::vector<Gpu> gpus_;
  Communicators communicators_;
  std::optional<Playback> playback_;
  bool chains_calls_ = true;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Heartbeat& heartbeat) {
  return std::make_unique<NcclBackend>(heartbeat);
}

}  // namespace collsim::replay
