// CUDA without a GPU, as far as the NCCL backend uses it. Streams are queues that advance only
// while the host asks after an event. A call that breaks a documented rule ends the process.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <cuda_runtime_api.h>

namespace collsim::doubles {

/// Tries to make progress, and says whether it has ended.
using Work = std::function<bool()>;
/// Makes the work anew for each launch, since a graph has many.
using Launchable = std::function<Work()>;

std::unique_lock<std::recursive_mutex> lock_runtime();

/// Appends a line to this process's log in the folder COLLSIM_TEST_FOLDER.
void log_call(const std::string& line);
std::string test_file(const std::string& name);
int setting_or(const char* variable, int fallback);
void require(bool holds, const char* rule);

int current_device();
void require_memory(int device, const void* start, std::size_t size);

/// `holder` lives as long as a graph that captures the work.
void enqueue(cudaStream_t stream, const Launchable& launchable, std::shared_ptr<void> holder = {});

}  // namespace collsim::doubles

// NOLINTBEGIN(readability-identifier-naming): CUDA's names
struct CUstream_st {
  int device = 0;
  std::deque<collsim::doubles::Work> queue;
  CUgraph_st* capture = nullptr;
  /// NCCL has yet to say that its kernels are on this stream.
  bool is_launch_pending = false;
};
// NOLINTEND(readability-identifier-naming)
