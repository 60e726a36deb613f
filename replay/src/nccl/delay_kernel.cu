#include "delay_kernel.hpp"

namespace collsim::replay {
namespace {

/// Unlike clock64(), it does not follow the SM's clock rate.
__device__ unsigned long long global_nanoseconds() {
  unsigned long long time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__global__ void delay(unsigned long long nanoseconds) {
  const unsigned long long start = global_nanoseconds();
  while (global_nanoseconds() - start < nanoseconds) {
  }
}

}  // namespace

cudaError_t launch_delay(cudaStream_t stream, unsigned long long nanoseconds) {
  void* arguments[] = {&nanoseconds};
  return cudaLaunchKernel(delay, dim3(1), dim3(1), arguments, 0, stream);
}

}  // namespace collsim::replay
