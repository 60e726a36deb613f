#include "libraries/hccl/selection.hpp"

#include <algorithm>
#include <bit>

#include <fmt/format.h>

#include "collsim/core/text.hpp"

namespace collsim::hccl {
namespace {

using enum Algorithm;

constexpr Bytes largest_small_all_reduce = 256 * KiB;

bool is_sends(Collective collective) {
  using enum Collective;
  return collective == send || collective == sendrecv || collective == gather;
}

/// HCCL counts the tasks that a pipeline would need, and must fit them into one graph.
bool pipeline_fits(const Servers& servers, Collective collective) {
  constexpr std::int64_t most_tasks = 65535;
  const std::int64_t tasks = std::int64_t{servers.count()} * (5 * (servers.width() - 1) + 8) + 5;
  return tasks * (collective == Collective::all_reduce ? 2 : 1) <= most_tasks;
}

bool can_pipeline(const Servers& servers, Collective collective) {
  return servers.width() > 1 && pipeline_fits(servers, collective);
}

/// HCCL prices ring, NHR and halving-doubling at the same time for each step. The first two move
/// the same bytes, and the third never has fewer steps or bytes than NHR, so the steps decide.
Selection by_steps(const Servers& servers, const Call& call) {
  const Bytes share = call.buffer(servers.ranks()) / servers.ranks();
  const Bytes least = call.collective == Collective::all_reduce ? MiB : 32 * KiB;
  if (share >= least && can_pipeline(servers, call.collective)) {
    return {pipeline, fmt::format("HCCL overlaps the mesh with the ring between servers once each "
                                  "rank's share reaches {}",
                                  format_size(least))};
  }
  std::string why = fmt::format("each rank's share is below {}", format_size(least));
  if (!can_pipeline(servers, call.collective)) {
    why = servers.width() == 1 ? "each server has one rank" : "it would need too many tasks";
  }
  const int ring_steps = servers.count() - 1;
  const auto nhr_steps = static_cast<int>(std::bit_width(servers.count() - 1U));
  if (nhr_steps < ring_steps) {
    return {nhr, fmt::format("there is no pipeline, as {}, and NHR takes {} steps to the ring's {}",
                             why, nhr_steps, ring_steps)};
  }
  return {ring, fmt::format("there is no pipeline, as {}, and on {} servers nothing takes fewer "
                            "steps than the ring",
                            why, servers.count())};
}

Selection on_one_server(const Call& call) {
  if (call.collective == Collective::all_reduce && call.size <= largest_small_all_reduce) {
    return {reduce_broadcast, fmt::format("on one server, HCCL sums up to {} on the first rank",
                                          format_size(largest_small_all_reduce))};
  }
  return {mesh, "inside a server, HCCL sends to all peers at once"};
}

Selection by_rules(const Servers& servers, const Call& call) {
  if (is_sends(call.collective)) return {direct, "HCCL runs this as sends and receives"};
  if (servers.count() == 1) return on_one_server(call);
  if (call.collective == Collective::alltoall) {
    return {pairwise, "HCCL sends to one other server at a time"};
  }
  if (servers.uneven) {
    return {ring, "the servers hold unequal numbers of ranks, so HCCL makes one ring of them all"};
  }
  if (call.collective == Collective::broadcast) {
    return {halving_doubling, "it is HCCL's default for a broadcast between servers"};
  }
  if (call.collective == Collective::scatter) {
    return {ring, "it is HCCL's default for a scatter between servers"};
  }
  if (call.collective != Collective::reduce) return by_steps(servers, call);
  if (servers.count() >= 8 || std::has_single_bit(static_cast<unsigned>(servers.count()))) {
    return {halving_doubling, "HCCL reduces by halving on 2, 4, and 8 or more servers"};
  }
  return {ring, "HCCL reduces along a ring on 3, 5, 6 or 7 servers"};
}

void check_possible(const Servers& servers, const Call& call, Algorithm algorithm,
                    std::string_view remedy) {
  const std::vector<Algorithm> all = possible(servers, call);
  if (std::ranges::count(all, algorithm) > 0) return;
  std::vector<std::string_view> names;
  names.reserve(all.size());
  for (const Algorithm other : all) names.push_back(algorithm_names().name_of(other));
  const std::string where = servers.uneven
                                ? "servers with unequal numbers of ranks"
                                : fmt::format("{} of {}", counted(servers.count(), "server"),
                                              counted(servers.width(), "rank"));
  throw InputError("{} cannot run {} of {} on {}: there HCCL has only {}. {}",
                   algorithm_names().name_of(algorithm), name_of(call.collective),
                   format_size(call.size), where, fmt::join(names, ", "), remedy);
}

}  // namespace

std::vector<Algorithm> possible(const Servers& servers, const Call& call) {
  if (is_sends(call.collective)) return {direct};
  if (servers.count() == 1) {
    if (on_one_server(call).algorithm == mesh) return {mesh};
    return {reduce_broadcast, mesh};
  }
  if (call.collective == Collective::alltoall) return {pairwise};
  if (servers.uneven) return {ring};
  if (call.collective == Collective::broadcast) return {halving_doubling, nhr};
  if (call.collective == Collective::reduce) return {ring, halving_doubling};
  if (call.collective == Collective::scatter) return {ring, nhr};
  if (can_pipeline(servers, call.collective)) return {ring, halving_doubling, nhr, pipeline};
  return {ring, halving_doubling, nhr};
}

Selection select(const Servers& servers, const Settings& settings, const Call& call) {
  if (settings.forced) {
    check_possible(servers, call, *settings.forced,
                   fmt::format("Change or drop {}", flag::algorithm));
    return {*settings.forced, fmt::format("{} asks for it", flag::algorithm)};
  }
  const auto wanted = settings.between_servers.find(call.collective);
  if (wanted == settings.between_servers.end()) return by_rules(servers, call);
  if (servers.count() == 1) {
    Selection selection = by_rules(servers, call);
    selection.reason += "; HCCL_ALGO's level1 applies only between servers";
    return selection;
  }
  check_possible(servers, call, wanted->second,
                 "Set HCCL_ALGO for each collective, as in allreduce=level0:NA;level1:ring");
  return {wanted->second, "HCCL_ALGO asks for it"};
}

}  // namespace collsim::hccl
