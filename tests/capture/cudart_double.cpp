// Stands in for CUDA's runtime as a shared library, so that a plugin can come between it and the
// job.

namespace {
thread_local int open_captures = 0;
}

// NOLINTBEGIN(readability-identifier-naming): CUDA's names
extern "C" int cudaStreamBeginCapture(void* /*stream*/, int /*mode*/) {
  return ++open_captures, 0;
}

extern "C" int cudaStreamEndCapture(void* /*stream*/, void* /*graph*/) {
  return --open_captures, 0;
}

extern "C" int cudaStreamIsCapturing(void* /*stream*/, int* status) {
  return *status = open_captures, 0;
}
// NOLINTEND(readability-identifier-naming)
