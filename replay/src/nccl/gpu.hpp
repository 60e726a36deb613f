#pragma once

#include <cuda_runtime_api.h>

#include "collsim/replay/protocol/tasks.hpp"

namespace collsim::replay {

/// Raises a CUDA error as an exception.
void check_cuda(cudaError_t code, const char* function);

/// Whether all that came before the event's last recording has ended.
bool has_happened(cudaEvent_t event);
Seconds time_between(cudaEvent_t start, cudaEvent_t end);

/// One rank's device, with its buffer and streams. They last until the process exits, since freeing
/// them would wait for kernels that may never end.
class Gpu {
 public:
  explicit Gpu(int device);

  /// Makes it the calling thread's current device.
  void select() const;
  DeviceShape shape() const;

  cudaEvent_t make_event(bool is_timed) const;
  void add_streams(int count);
  cudaStream_t stream(int index = 0) const { return streams_[index]; }

  /// Grows the buffer if need be, and starts to zero it.
  void reserve(Bytes size);
  std::byte* buffer() const { return buffer_; }
  /// Two words for the calls that line ranks up.
  int* token() const { return static_cast<int*>(token_); }

  /// The other streams wait for the first, or it for them.
  void fork(int streams) const;
  void join(int streams) const;

  void mark_start() const;
  /// Returns the event, on the first stream.
  cudaEvent_t mark_end() const;
  cudaEvent_t start() const { return start_; }

 private:
  int device_;
  std::vector<cudaStream_t> streams_;
  cudaEvent_t start_;
  cudaEvent_t end_;
  cudaEvent_t fence_;
  void* token_ = nullptr;
  std::byte* buffer_ = nullptr;
  Bytes capacity_ = 0;
};

}  // namespace collsim::replay
