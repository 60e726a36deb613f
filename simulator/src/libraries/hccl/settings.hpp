#pragma once

#include "collsim/simulator/libraries/planner.hpp"

namespace collsim::hccl {

/// On several servers, the name is that of the level between them.
enum class Algorithm : std::uint8_t {
  mesh,
  reduce_broadcast,
  ring,
  halving_doubling,
  nhr,
  pipeline,
  pairwise,
  direct,
};

const NameTable<Algorithm>& algorithm_names();

struct Settings {
  Bytes buffer = 200 * MiB;
  std::optional<Algorithm> forced;                  ///< by --algorithm
  std::map<Collective, Algorithm> between_servers;  ///< by HCCL_ALGO
};

Settings read_settings(const LibraryOptions& options, Warnings& warnings);

}  // namespace collsim::hccl
