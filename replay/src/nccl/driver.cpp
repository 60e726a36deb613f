#include "nccl/driver.hpp"

#include <fmt/format.h>

namespace collsim::replay {

std::string why_no_gpu(cudaError_t code) {
  // CUDA gives one error for an old driver and for none. Without one, its version is 0.
  int driver = 0;
  if (code == cudaErrorInsufficientDriver) cudaDriverGetVersion(&driver);
  if (driver > 0) {
    return fmt::format(
        "the driver is for CUDA {0}.{1}, and this backend was built with CUDA {2}. Update the "
        "driver, or build collsim with CUDAToolkit_ROOT set to a CUDA {0}",
        driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
  }
  return fmt::format(
      "{}. Check nvidia-smi, or use {} mpi",
      code == cudaErrorInsufficientDriver ? "there is no NVIDIA driver" : cudaGetErrorString(code),
      flag::backend);
}

}  // namespace collsim::replay
