#pragma once

#include <cuda_runtime_api.h>

namespace collsim::replay {

/// Keeps a stream busy for so long, with one thread. Its device must be the current one.
cudaError_t launch_delay(cudaStream_t stream, unsigned long long nanoseconds);

}  // namespace collsim::replay
