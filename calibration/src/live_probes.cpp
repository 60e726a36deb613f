#include "live_probes.hpp"

#include <algorithm>
#include <set>

#include "collsim/core/text.hpp"
#include "collsim/measurements/replay_runs.hpp"
#include "collsim/replay/plan/plan.hpp"

namespace collsim {

ProbeMenu::ProbeMenu(replay::JobShape job, const Setup& setup, Warnings& warnings)
    : job_(std::move(job)), setup_(setup) {
  const auto [nodes, width] = job_.spread();
  if (width == 0) {
    throw InputError("the job's hosts hold different numbers of ranks. Start as many on each");
  }
  if (setup.nodes > nodes || setup.gpus_per_node > width) {
    throw InputError("the job has only {} of {}. Lower {} and {}, or drop them",
                     counted(nodes, "node"), counted(width, "rank"), flag::nodes,
                     flag::gpus_per_node);
  }
  const int seats = setup.topology.node_types.front().gpu_count();
  whole_ = {setup.nodes > 0 ? setup.nodes : nodes,
            setup.gpus_per_node > 0 ? setup.gpus_per_node : std::min(width, seats)};
  if (width > seats) {
    warn_once(warnings, fmt::format("a node of {} holds {}, so the job's others stay idle",
                                    quote(setup.topology.name), counted(seats, "rank")));
  }
  if (whole_.nodes * whole_.width < 2) {
    throw InputError("one rank communicates with nobody. Start two or more, by a launcher or {}",
                     flag::ranks);
  }
  using enum Collective;
  collectives_ = setup.collective ? std::vector{*setup.collective}
                                  : std::vector{all_reduce, all_gather, alltoall, sendrecv};
  // Each probe says these for itself, and MPI's settings force an algorithm for some calls only.
  setup_.nodes = setup_.gpus_per_node = 0;
  setup_.collective.reset();
  setup_.library.library = job_.library;
  if (job_.backend == replay::BackendKind::mpi) {
    setup_.library.algorithm.clear();
    // The fit takes in what its other settings do.
    setup_.library.settings.clear();
  }
}

ProbeLayout ProbeMenu::widest_fitted() const {
  constexpr int enough_nodes = 4;
  constexpr int cheap_ranks = 32;
  return {std::min(whole_.nodes, std::max(enough_nodes, cheap_ranks / whole_.width)), whole_.width};
}

std::vector<ProbeChoice> ProbeMenu::for_fitting() {
  const int two = std::min(whole_.nodes, 2);
  return choices({widest_fitted(),
                  {1, whole_.width},
                  {1, std::min(whole_.width, 2)},
                  {two, 1},
                  {two, whole_.width}},
                 256);
}

std::vector<ProbeChoice> ProbeMenu::for_checking() {
  return choices({whole_, {1, whole_.width}}, 512);
}

std::vector<Series> ProbeMenu::place(std::vector<replay::MeasuredPoint> points,
                                     Warnings& warnings) const {
  std::vector<Run> runs = runs_of_replay({job_, std::move(points)}, "live probes", warnings);
  if (runs.empty()) throw RuntimeFailure("no probe delivered the right data. Check the cluster");
  return place_runs(std::move(runs), setup_, warnings);
}

std::vector<ProbeChoice> ProbeMenu::choices(const std::vector<ProbeLayout>& layouts,
                                            Bytes smallest) {
  // Past these the links are full. A host may hold a hundred of MPI's ranks, each with its buffers.
  const Bytes largest = job_.backend == replay::BackendKind::mpi ? 64 * MiB : GiB;
  std::vector<ProbeChoice> all;
  std::set<ProbeLayout> seen;
  for (const ProbeLayout layout : layouts) {
    const int ranks = layout.nodes * layout.width;
    if (ranks < 2 || !seen.insert(layout).second) continue;
    replay::Probe probe{.data_type = setup_.data_type.value_or(DataType::float32)};
    for (const replay::JobHost& host : std::span(job_.hosts).first(layout.nodes)) {
      probe.ranks.insert(probe.ranks.end(), host.ranks.begin(), host.ranks.begin() + layout.width);
    }
    std::vector<replay::MeasuredPoint> points;
    for (const Collective collective : collectives_) {
      probe.collective = collective;
      for (probe.size = smallest; probe.size <= largest; probe.size *= 4) {
        if (probe.size < ranks * size_of(probe.data_type)) continue;
        points.push_back({.collective = collective,
                          .size = replay::rounded_size(probe, ranks),
                          .data_type = probe.data_type,
                          .ranks = ranks,
                          .nodes = layout.nodes,
                          .ranks_per_node = layout.width,
                          .time = Seconds(1)});
      }
    }
    std::vector<Series> placed;
    try {
      Warnings told_when_measured;
      placed = place(std::move(points), told_when_measured);
    } catch (const InputError&) {
      // A part of the job may lack a link that the flags name, but the whole must be possible.
      if (layout == layouts.front()) throw;
    }
    for (Series& series : placed) {
      probe.collective = series.collective;
      for (Observation& planned : observations_of({&series_.emplace_back(std::move(series)), 1})) {
        probe.size = planned.sample.size;
        all.push_back({probe, layout, std::move(planned)});
      }
    }
  }
  std::ranges::stable_sort(all, {}, [](const ProbeChoice& choice) { return choice.probe.size; });
  return all;
}

}  // namespace collsim
