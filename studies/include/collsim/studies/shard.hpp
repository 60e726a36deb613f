#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace collsim {

/// One of the processes that share a sweep. The first one merges.
struct Shard {
  int index = 0;
  int count = 1;

  bool merges() const { return index == 0; }

  friend bool operator==(Shard, Shard) = default;
};

/// "3/8", from 0.
Shard parse_shard(std::string_view text);

/// This process's rank under mpirun or srun. Without a launcher it is the only shard.
Shard launched_shard();

/// The shard's own tasks among `count`. The one that merges then goes through all the others',
/// from their far ends, so that it never has to wait for a shard that may be dead.
std::vector<std::size_t> tasks_of(Shard shard, std::size_t count);

}  // namespace collsim
