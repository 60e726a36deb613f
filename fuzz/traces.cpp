// Every format of traces, gzipped or not, through the matching of ranks. What is valid must also
// be written and read again.

#include <sys/mman.h>
#include <unistd.h>

#include "collsim/traces/native.hpp"
#include "collsim/traces/read_trace.hpp"
#include "collsim/traces/validate.hpp"
#include "harness.hpp"

namespace collsim::fuzz {
namespace {

Trace trace_in(std::string_view bytes) {
  static const int descriptor = memfd_create("trace", 0);
  ensure(ftruncate(descriptor, 0) == 0 &&
             pwrite(descriptor, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
         "the input is in its file");
  Warnings warnings;
  return read_trace(std::vector{fmt::format("/proc/self/fd/{}", descriptor)}, "", warnings);
}

}  // namespace

void try_input(const TextFile& file) {
  if (Trace trace; accepts([&] { validate_trace(trace = trace_in(file.text)); }))
    trace_in(write_trace(trace));
}

}  // namespace collsim::fuzz
