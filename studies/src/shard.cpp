#include "collsim/studies/shard.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

#include "collsim/core/error.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

Shard shard_from(std::string_view index, std::string_view count) {
  constexpr int most_shards = 1 << 20;
  const int shards = parse_count(trim(count), "the number of shards", 1, most_shards);
  return {parse_count(trim(index), "the shard", 0, shards - 1), shards};
}

}  // namespace

Shard parse_shard(std::string_view text) {
  const auto parts = split(text, "/");
  if (parts.size() != 2) throw InputError("{} names no shard. Write it as in 0/4", quote(text));
  return shard_from(parts[0], parts[1]);
}

Shard launched_shard() {
  struct Variables {
    const char* rank;
    const char* size;
  };
  // Slurm comes last: where mpirun starts its daemons with srun, Slurm's rank is the daemon's.
  // A batch script has Slurm's rank and SLURM_NTASKS too, but is no step, and runs alone.
  constexpr auto launchers = std::to_array<Variables>({
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
      {"PMI_RANK", "PMI_SIZE"},
      {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
  });
  for (const Variables& launcher : launchers) {
    const char* rank = std::getenv(launcher.rank);
    const char* size = std::getenv(launcher.size);
    if (rank == nullptr || size == nullptr) continue;
    return located({fmt::format("{} and {}", launcher.rank, launcher.size)},
                   [&] { return shard_from(rank, size); });
  }
  return {};
}

std::vector<std::size_t> tasks_of(Shard shard, std::size_t count) {
  // Neighbouring tasks cost alike, or alternate. Fibonacci hashing deals them out fairly.
  constexpr std::uint64_t golden = 0x9E3779B97F4A7C15;
  std::vector<std::size_t> deck(count);
  std::iota(deck.begin(), deck.end(), 0);
  std::ranges::sort(deck, {}, [](std::uint64_t task) { return task * golden; });

  std::vector<std::size_t> tasks;
  for (std::size_t card = shard.index; card < count; card += shard.count)
    tasks.push_back(deck[card]);
  if (!shard.merges()) return tasks;
  for (std::size_t card = count; card-- > 0;) {
    if (card % shard.count != 0) tasks.push_back(deck[card]);
  }
  return tasks;
}

}  // namespace collsim
