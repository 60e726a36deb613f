#pragma once

#include <string>

#include <cuda_runtime_api.h>

namespace collsim::replay {

/// The cause and the remedy, once `cudaGetDeviceCount` has returned `code` and no device.
std::string why_no_gpu(cudaError_t code);

}  // namespace collsim::replay
