#include "nccl/gpu.hpp"

#include "collsim/core/error.hpp"
#include "nccl/delay_kernel.hpp"

namespace collsim::replay {

void check_cuda(cudaError_t code, const char* function) {
  if (code == cudaSuccess) return;
  throw RuntimeFailure(fmt::format("{}: {}", function, cudaGetErrorString(code)));
}

bool has_happened(cudaEvent_t event) {
  const cudaError_t state = cudaEventQuery(event);
  if (state == cudaErrorNotReady) return false;
  check_cuda(state, "cudaEventQuery");
  return true;
}

Seconds time_between(cudaEvent_t start, cudaEvent_t end) {
  float milliseconds = 0;
  check_cuda(cudaEventElapsedTime(&milliseconds, start, end), "cudaEventElapsedTime");
  return Seconds(milliseconds / 1e3);
}

Gpu::Gpu(int device)
    : device_(device), start_(make_event(true)), end_(make_event(true)), fence_(make_event(false)) {
  add_streams(1);
  check_cuda(cudaMalloc(&token_, 2 * sizeof(int)), "cudaMalloc");
  // A kernel is loaded at its first launch, which may wait for NCCL's if any are running then.
  check_cuda(launch_delay(stream(), 0), "launching a kernel");
}

void Gpu::select() const {
  check_cuda(cudaSetDevice(device_), "cudaSetDevice");
}

DeviceShape Gpu::shape() const {
  select();
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, device_), "cudaGetDeviceProperties");
  std::size_t free = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  constexpr int first_with_float8 = 9;
  return {properties.name, std::string(properties.uuid.bytes, sizeof properties.uuid.bytes),
          static_cast<Bytes>(free), properties.major >= first_with_float8};
}

cudaEvent_t Gpu::make_event(bool is_timed) const {
  select();
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, is_timed ? cudaEventDefault : cudaEventDisableTiming),
             "cudaEventCreateWithFlags");
  return event;
}

void Gpu::add_streams(int count) {
  select();
  while (std::ssize(streams_) < count) {
    check_cuda(cudaStreamCreateWithFlags(&streams_.emplace_back(), cudaStreamNonBlocking),
               "cudaStreamCreateWithFlags");
  }
}

void Gpu::reserve(Bytes size) {
  select();
  if (size > capacity_) {
    check_cuda(cudaFree(std::exchange(buffer_, nullptr)), "cudaFree");
    void* allocated = nullptr;
    check_cuda(cudaMalloc(&allocated, size), "cudaMalloc");
    buffer_ = static_cast<std::byte*>(allocated);
    capacity_ = size;
  }
  if (size > 0) check_cuda(cudaMemsetAsync(buffer_, 0, size, stream()), "cudaMemsetAsync");
}

void Gpu::fork(int streams) const {
  if (streams < 2) return;
  select();
  check_cuda(cudaEventRecord(fence_, stream()), "cudaEventRecord");
  for (int s = 1; s < streams; ++s) {
    check_cuda(cudaStreamWaitEvent(stream(s), fence_), "cudaStreamWaitEvent");
  }
}

void Gpu::join(int streams) const {
  select();
  for (int s = 1; s < streams; ++s) {
    check_cuda(cudaEventRecord(fence_, stream(s)), "cudaEventRecord");
    check_cuda(cudaStreamWaitEvent(stream(), fence_), "cudaStreamWaitEvent");
  }
}

void Gpu::mark_start() const {
  select();
  check_cuda(cudaEventRecord(start_, stream()), "cudaEventRecord");
}

cudaEvent_t Gpu::mark_end() const {
  select();
  check_cuda(cudaEventRecord(end_, stream()), "cudaEventRecord");
  return end_;
}

}  // namespace collsim::replay
