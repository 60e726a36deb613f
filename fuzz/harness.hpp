#pragma once

// A fuzzer defines try_input(). Any input must be read or refused: another exception, a sanitizer's
// report, a hang or a grab for memory is a finding.

#include <cstdint>

#include "collsim/core/error.hpp"
#include "collsim/core/files.hpp"
#include "collsim/core/parallel.hpp"

namespace collsim::fuzz {

void try_input(const TextFile& file);

/// False if the work refuses its input.
template <typename Work>
bool accepts(Work work) {
  try {
    work();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace collsim::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  setenv("COLLSIM_THREADS", "1", 0);
  collsim::fuzz::try_input({"input", std::string(bytes, bytes + size)});
  return 0;
}
