#include "collsim/measurements/measurement.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include <fmt/format.h>

namespace collsim {

void convert_samples(Run& run, Collective collective, int ranks) {
  if (run.convention == Convention::host_time) return;
  const Convention convention = std::exchange(run.convention, Convention::nccl_tests);
  const bool lists_pieces = convention == Convention::osu && has_pieces(collective) &&
                            collective != Collective::reduce_scatter;
  if (convention == Convention::bus_bandwidth && ranks < 2) {
    throw InputError("one rank has no bus bandwidth. Give {} and {}", flag::nodes,
                     flag::gpus_per_node);
  }
  for (Sample& sample : run.samples) {
    if (convention == Convention::bus_bandwidth)
      sample.time = sample.time * bus_factor(collective, ranks);
    if (!lists_pieces) continue;
    if (sample.size > largest_size / ranks) {
      throw InputError("{} for each of {} ranks is over the limit of {}. Remove the row",
                       format_size(sample.size), ranks, format_size(largest_size));
    }
    sample.size *= ranks;
  }
}

std::vector<RunFailure> failures_of(std::span<const Run> runs) {
  std::vector<RunFailure> failures;
  std::set<std::tuple<std::string_view, int, FailureKind>> seen;
  for (const Run& run : runs) {
    if (!run.failure) continue;
    const RunFailure& failure = *run.failure;
    if (seen.emplace(failure.where.file, failure.where.line, failure.kind).second)
      failures.push_back(failure);
  }
  return failures;
}

Collective collective_of(const Run& run, std::optional<Collective> given) {
  if (run.collective) return *run.collective;
  std::vector<std::string_view> names;
  std::ranges::transform(run.possible_collectives, std::back_inserter(names),
                         [](Collective collective) { return name_of(collective); });
  if (given && (names.empty() || std::ranges::count(run.possible_collectives, *given) > 0))
    return *given;
  if (names.empty()) throw InputError("the collective is not stated. Give {}", flag::collective);
  throw InputError("these rows fit {}. Give one of those as {}", fmt::join(names, " or "),
                   flag::collective);
}

}  // namespace collsim
