// The switch points are those of Open MPI's coll_tuned_decision_fixed.c, which is the same in 4.1.4
// and 5.0.8. Variants with the same traffic, such as linear and linear_sync, are one entry here.

#include "libraries/mpi/fixed_rules.hpp"

#include <algorithm>
#include <limits>
#include <map>

namespace collsim::mpi {
namespace {

using enum Algorithm;

constexpr std::int64_t any = std::numeric_limits<std::int64_t>::max();

struct SizeRule {
  Bytes below;  ///< of one piece, where the collective has pieces
  Algorithm algorithm;
};

struct RankRule {
  std::int64_t below;
  std::vector<SizeRule> sizes;
};

using Rules = std::vector<RankRule>;

// clang-format off
Rules all_reduce_rules() {
  return {
      {4, {{8, ring}, {4 * KiB, recursive_doubling}, {8 * KiB, ring},
           {16 * KiB, recursive_doubling}, {64 * KiB, ring}, {256 * KiB, segmented_ring},
           {any, rabenseifner}}},
      {8, {{16, ring}, {8 * KiB, recursive_doubling}, {any, rabenseifner}}},
      {16, {{8 * KiB, recursive_doubling}, {any, rabenseifner}}},
      {32, {{64, segmented_ring}, {4 * KiB, recursive_doubling}, {any, rabenseifner}}},
      {64, {{128, segmented_ring}, {any, rabenseifner}}},
      {128, {{256 * KiB, recursive_doubling}, {any, rabenseifner}}},
      {256, {{128 * KiB, nonoverlapping}, {256 * KiB, recursive_doubling},
             {any, rabenseifner}}},
      {512, {{4 * KiB, nonoverlapping}, {any, rabenseifner}}},
      {2048, {{2 * KiB, nonoverlapping}, {16 * KiB, recursive_doubling}, {any, rabenseifner}}},
      {4096, {{2 * KiB, nonoverlapping}, {4 * KiB, segmented_ring},
              {16 * KiB, recursive_doubling}, {any, rabenseifner}}},
      {any, {{2 * KiB, nonoverlapping}, {16 * KiB, segmented_ring},
             {32 * KiB, recursive_doubling}, {any, rabenseifner}}},
  };
}

Rules all_gather_rules() {
  return {
      {32, {{any, recursive_doubling}}},
      {64, {{KiB, recursive_doubling}, {64 * KiB, neighbor_exchange}, {any, ring}}},
      {128, {{512, recursive_doubling}, {64 * KiB, neighbor_exchange}, {any, ring}}},
      {256, {{512, recursive_doubling}, {128 * KiB, neighbor_exchange}, {512 * KiB, ring},
             {MiB, neighbor_exchange}, {any, ring}}},
      {512, {{32, recursive_doubling}, {128, bruck}, {KiB, recursive_doubling},
             {128 * KiB, neighbor_exchange}, {512 * KiB, ring}, {MiB, neighbor_exchange},
             {any, ring}}},
      {1024, {{64, recursive_doubling}, {256, bruck}, {2 * KiB, recursive_doubling},
              {any, neighbor_exchange}}},
      {2048, {{4, recursive_doubling}, {8, bruck}, {16, recursive_doubling}, {32, bruck},
              {256, recursive_doubling}, {512, bruck}, {4 * KiB, recursive_doubling},
              {any, neighbor_exchange}}},
      {4096, {{32, bruck}, {128, recursive_doubling}, {512, bruck},
              {4 * KiB, recursive_doubling}, {any, neighbor_exchange}}},
      {any, {{2, recursive_doubling}, {8, bruck}, {16, recursive_doubling}, {512, bruck},
             {4 * KiB, recursive_doubling}, {any, neighbor_exchange}}},
  };
}

Rules reduce_scatter_rules() {
  return {
      {4, {{4, recursive_doubling}, {8, rabenseifner}, {16, recursive_halving},
           {128, rabenseifner}, {256, recursive_halving}, {4 * KiB, rabenseifner},
           {8 * KiB, recursive_halving}, {128 * KiB, rabenseifner}, {any, nonoverlapping}}},
      {8, {{8, recursive_halving}, {32, recursive_doubling}, {256, rabenseifner},
           {8 * KiB, recursive_halving}, {16 * KiB, rabenseifner}, {MiB, recursive_halving},
           {any, nonoverlapping}}},
      {16, {{4, nonoverlapping}, {32, recursive_halving}, {128, rabenseifner},
            {512 * KiB, recursive_halving}, {4 * MiB, nonoverlapping}, {any, rabenseifner}}},
      {32, {{32, nonoverlapping}, {512 * KiB, recursive_halving}, {2 * MiB, nonoverlapping},
            {4 * MiB, recursive_halving}, {any, rabenseifner}}},
      {any, {{4, recursive_halving}, {16, nonoverlapping}, {64 * KiB, rabenseifner},
             {256 * KiB, nonoverlapping}, {any, rabenseifner}}},
  };
}

Rules broadcast_rules() {
  return {
      {4, {{32, ring}, {256, binary_tree}, {512, ring}, {KiB, knomial}, {32 * KiB, linear},
           {128 * KiB, binary_tree}, {256 * KiB, ring}, {512 * KiB, linear}, {MiB, binomial},
           {any, binary_tree}}},
      {8, {{64, binary_tree}, {128, binomial}, {2 * KiB, binary_tree}, {8 * KiB, binomial},
           {MiB, linear}, {any, ring}}},
      {16, {{8, knomial}, {64, binary_tree}, {4 * KiB, knomial}, {16 * KiB, binary_tree},
            {32 * KiB, binomial}, {any, linear}}},
      {32, {{4 * KiB, knomial}, {MiB, binomial}, {any, rabenseifner}}},
      {64, {{2 * KiB, binomial}, {any, knomial}}},
      {128, {{any, knomial}}},
      {256, {{2, binomial}, {16 * KiB, binary_tree}, {32 * KiB, linear},
             {64 * KiB, binary_tree}, {any, knomial}}},
      {1024, {{16 * KiB, knomial}, {32 * KiB, binary_tree}, {any, knomial}}},
      {2048, {{512 * KiB, knomial}, {any, rabenseifner}}},
      {4096, {{256 * KiB, knomial}, {any, rabenseifner}}},
      {any, {{8 * KiB, knomial}, {16 * KiB, binary_tree}, {256 * KiB, knomial},
             {any, rabenseifner}}},
  };
}

Rules reduce_rules() {
  return {
      {4, {{8, rabenseifner}, {16, binary_tree}, {32, ring}, {256 * KiB, linear}, {any, ring}}},
      {8, {{4 * KiB, binary_tree}, {64 * KiB, ring}, {256 * KiB, binomial}, {512 * KiB, linear},
           {MiB, binomial}, {any, linear}}},
      {16, {{8 * KiB, binary_tree}, {any, binomial}}},
      {32, {{4 * KiB, binary_tree}, {any, binomial}}},
      {256, {{any, binomial}}},
      {512, {{8 * KiB, binomial}, {16 * KiB, binary_tree}, {any, binomial}}},
      {2048, {{any, binomial}}},
      {4096, {{512, binomial}, {KiB, binary_tree}, {8 * KiB, binomial}, {16 * KiB, binary_tree},
              {any, binomial}}},
      {any, {{16, binomial}, {32, binary_tree}, {KiB, binomial}, {2 * KiB, binary_tree},
             {8 * KiB, binomial}, {16 * KiB, binary_tree}, {any, binomial}}},
  };
}

Rules alltoall_rules() {
  return {
      {3, {{32 * KiB, pairwise}, {256 * KiB, linear}, {any, pairwise}}},
      {8, {{512 * KiB, linear}, {MiB, pairwise}, {any, linear}}},
      {16, {{any, linear}}},
      {32, {{4, linear}, {512, bruck}, {any, linear}}},
      {64, {{512, bruck}, {any, linear}}},
      {256, {{KiB, bruck}, {256 * KiB, linear}, {any, pairwise}}},
      {512, {{KiB, bruck}, {32 * KiB, linear}, {any, pairwise}}},
      {1024, {{512, bruck}, {256 * KiB, linear}, {any, pairwise}}},
      {2048, {{512, bruck}, {any, linear}}},
      {4096, {{KiB, bruck}, {any, linear}}},
      {any, {{2 * KiB, bruck}, {any, linear}}},
  };
}

Rules gather_rules() {
  return {
      {4, {{4, linear}, {32 * KiB, binomial}, {64 * KiB, linear}, {128 * KiB, binomial},
           {any, linear}}},
      {8, {{KiB, binomial}, {8 * KiB, linear}, {32 * KiB, binomial}, {any, linear}}},
      {256, {{any, binomial}}},
      {512, {{2 * KiB, binomial}, {8 * KiB, linear}, {any, binomial}}},
      {any, {{any, binomial}}},
  };
}

Rules scatter_rules() {
  return {
      {4, {{any, linear}}},
      {8, {{2 * KiB, binomial}, {4 * KiB, linear}, {8 * KiB, binomial}, {any, linear}}},
      {32, {{16 * KiB, binomial}, {any, linear}}},
      {64, {{512, binomial}, {8 * KiB, linear}, {16 * KiB, binomial}, {any, linear}}},
      {any, {{512, binomial}, {any, linear}}},
  };
}
// clang-format on

template <typename Rule>
const Rule& rule_for(const std::vector<Rule>& rules, std::int64_t value) {
  return *std::ranges::upper_bound(rules, value, {}, &Rule::below);
}

}  // namespace

Algorithm open_mpi_pick(const Call& call, int ranks) {
  if (call.pair_sizes) {
    const bool in_pairs =
        ranks < 4 || (ranks >= 64 && ranks < 128) || (ranks >= 256 && ranks < 1024);
    return in_pairs ? pairwise : linear;
  }
  static const std::map<Collective, Rules> rules{
      {Collective::all_reduce, all_reduce_rules()},
      {Collective::all_gather, all_gather_rules()},
      {Collective::reduce_scatter, reduce_scatter_rules()},
      {Collective::broadcast, broadcast_rules()},
      {Collective::reduce, reduce_rules()},
      {Collective::alltoall, alltoall_rules()},
      {Collective::gather, gather_rules()},
      {Collective::scatter, scatter_rules()}};
  const Bytes size = has_pieces(call.collective) ? call.piece(ranks) : call.size;
  return rule_for(rule_for(rules.at(call.collective), ranks).sizes, size).algorithm;
}

}  // namespace collsim::mpi
