#pragma once

#include <cstdint>

#include "collsim/core/names.hpp"

namespace collsim {

/// How the host issues calls.
enum class Launch : std::uint8_t {
  process,  ///< a process for each GPU
  thread,   ///< a thread for each GPU
  serial,   ///< one thread for all of a node's GPUs
  graph,    ///< replayed from a CUDA graph
};

inline const NameTable<Launch>& launch_names() {
  using enum Launch;
  static const NameTable<Launch> names(
      "launch mode",
      {{"process", process}, {"thread", thread}, {"serial", serial}, {"graph", graph}});
  return names;
}

}  // namespace collsim
