#include "libraries/mpi/selection.hpp"

#include <algorithm>
#include <bit>

#include <fmt/format.h>

#include "libraries/mpi/fixed_rules.hpp"

namespace collsim::mpi {
namespace {

using enum Algorithm;

std::string_view name(Algorithm algorithm) {
  return algorithm_names().name_of(algorithm);
}

/// What Open MPI runs in place of a pick, with the words that say why.
std::optional<Selection> fallback(Algorithm pick, const Call& call, int ranks) {
  const bool sums = call.collective == Collective::all_reduce;
  const Bytes elements = divide_up(call.size, size_of(call.data_type));
  if (sums && (pick == ring || pick == segmented_ring) && elements < ranks) {
    return {{recursive_doubling, "needs an element for each rank, and falls back to"}};
  }
  if (sums && pick == rabenseifner && elements < std::bit_floor(static_cast<unsigned>(ranks))) {
    return {{linear, "has too few elements to halve, and falls back to"}};
  }
  if (pick == recursive_doubling && call.collective == Collective::all_gather &&
      !std::has_single_bit(static_cast<unsigned>(ranks))) {
    return {{bruck, "needs a power of two of ranks, and falls back to"}};
  }
  return std::nullopt;
}

/// What is simulated in place of a pick. Nothing if the pick itself is.
std::optional<Selection> replacement(Algorithm pick, const Call& call, int ranks) {
  if (auto other = fallback(pick, call, ranks)) return other;
  if (std::ranges::count(possible(call, ranks), pick) > 0) return std::nullopt;
  Algorithm nearest = binomial;
  if (pick == segmented_ring || pick == neighbor_exchange) nearest = ring;
  if (pick == recursive_doubling) nearest = recursive_halving;
  return {{nearest, "is not modelled: the nearest is"}};
}

void check_possible(const Call& call, int ranks, Algorithm algorithm) {
  const std::vector<Algorithm> all = possible(call, ranks);
  if (std::ranges::count(all, algorithm) > 0) return;
  std::string_view why = "that is not modelled";
  if (algorithm == recursive_doubling && call.collective == Collective::all_gather) {
    why = "it needs a power of two of ranks";
  } else if (algorithm == bruck && call.pair_sizes) {
    why = "it needs equal pieces";
  } else if (algorithm <= pairwise && call.collective != Collective::reduce_scatter) {
    why = "it is made for other collectives";
  }
  std::vector<std::string_view> names(all.size());
  std::ranges::transform(all, names.begin(), name);
  throw InputError("{} cannot run {} on {} ranks: {}. Drop {}, or give {}", name(algorithm),
                   name_of(call.collective), ranks, why, flag::algorithm, fmt::join(names, ", "));
}

}  // namespace

std::vector<Algorithm> possible(const Call& call, int ranks) {
  switch (call.collective) {
    case Collective::all_reduce:
      return {ring, recursive_doubling, rabenseifner, binomial, linear};
    case Collective::all_gather:
      if (!std::has_single_bit(static_cast<unsigned>(ranks))) return {ring, bruck};
      return {ring, recursive_doubling, bruck};
    case Collective::reduce_scatter:
      return {ring, recursive_halving, rabenseifner, binomial};
    case Collective::broadcast:
    case Collective::reduce:
      return {binomial, ring, rabenseifner, linear};
    case Collective::alltoall:
      if (call.pair_sizes) return {linear, pairwise};
      return {linear, pairwise, bruck};
    case Collective::gather:
    case Collective::scatter:
      return {binomial, linear};
    default:
      return {linear};
  }
}

Selection select_as_set(const Call& call, int ranks, std::string_view algorithm) {
  // Only even all-to-alls obey the setting.
  if (call.pair_sizes) return select(call, ranks, std::nullopt);
  const std::optional<Algorithm> set = algorithm_names().find(algorithm);
  const std::string reason = fmt::format("Open MPI's settings force {}", algorithm);
  if (const auto other = set ? fallback(*set, call, ranks) : std::nullopt) {
    return {other->algorithm,
            fmt::format("{}, which {} {}", reason, other->reason, name(other->algorithm))};
  }
  if (set && std::ranges::count(possible(call, ranks), *set) > 0) return {*set, reason};
  throw InputError("{} on {}, which is not modelled. Force another algorithm, or none", reason,
                   name_of(call.collective));
}

Selection select(const Call& call, int ranks, std::optional<Algorithm> forced) {
  if (forced) {
    check_possible(call, ranks, *forced);
    return {*forced, fmt::format("{} asks for it", flag::algorithm)};
  }
  if (call.collective == Collective::send || call.collective == Collective::sendrecv) {
    return {linear, "each message goes straight to its receiver"};
  }
  const Algorithm pick = open_mpi_pick(call, ranks);
  const std::string reason =
      fmt::format("Open MPI's fixed rules pick {} for {} on {} ranks", name(pick),
                  call.pair_sizes ? "uneven sizes" : format_size(call.size), ranks);
  const auto other = replacement(pick, call, ranks);
  if (!other) return {pick, reason};
  return {other->algorithm,
          fmt::format("{}, which {} {}", reason, other->reason, name(other->algorithm))};
}

}  // namespace collsim::mpi
