#include "collsim/calibration/call_sample.hpp"

#include <algorithm>
#include <numeric>

#include "collsim/traces/calls.hpp"

namespace collsim {
namespace {

/// Numbers the values from 0, in the order in which they first occur.
std::vector<int> renumbered(std::vector<int> values) {
  std::map<int, int> numbers;
  for (int& value : values) value = numbers.try_emplace(value, numbers.size()).first->second;
  return values;
}

/// A larger one would show the same bandwidth.
Bytes largest_probe(const replay::JobShape& job) {
  return job.backend == replay::BackendKind::mpi ? 64 * MiB : GiB;
}

/// What the member at `place` does in a call on `group`.
Operation part_in(const DistinctCall& call, int group, int place) {
  Operation operation{.kind = OperationKind::collective,
                      .communication = {group, call.collective, call.size, call.data_type}};
  Communication& own = operation.communication;
  if (call.collective == Collective::send && call.nodes.size() == 2 && call.root == 0) {
    operation.kind = place == 0 ? OperationKind::send : OperationKind::receive;
    own.peer = 1 - place;
  } else if (has_root(call.collective)) {
    own.peer = call.root;
  } else if (!call.pair_sizes.empty()) {
    own.splits = call.pair_sizes[place];
    own.size = std::reduce(own.splits.begin(), own.splits.end());
  }
  return operation;
}

}  // namespace

DistinctCall::DistinctCall(const Call& call, const Communicator& group)
    : collective(call.collective), size(call.size), data_type(call.data_type), root(call.root) {
  if (call.pair_sizes) pair_sizes = *call.pair_sizes;
  for (int rank = 0; rank < group.ranks(); ++rank) {
    const Domain& domain = *group.site_of(rank).domain;
    nodes.push_back(domain.first_node + domain.graph->node_of(group.binding(rank).device));
  }
  nodes = renumbered(std::move(nodes));
}

/// Each member's rank in the job, or -1 where there is no room. The fullest node gets the largest
/// host, and members keep the numbers of their GPUs where that host has them all.
std::vector<int> CallSample::binding(const std::vector<int>& nodes,
                                     const Communicator& group) const {
  std::vector<std::vector<int>> on_nodes(std::ranges::max(nodes) + 1);
  for (int place = 0; place < std::ssize(nodes); ++place) on_nodes[nodes[place]].push_back(place);
  std::vector<std::vector<int>> on_hosts;
  on_hosts.reserve(job_.hosts.size());
  for (const replay::JobHost& host : job_.hosts) on_hosts.push_back(host.ranks);
  for (auto* lists : {&on_nodes, &on_hosts})
    std::ranges::stable_sort(*lists, std::greater(), &std::vector<int>::size);

  const auto gpu_of = [&](int place) {
    return group.site_of(place).domain->graph->number_of(group.binding(place).device);
  };
  std::vector<int> ranks(nodes.size(), -1);
  for (std::size_t n = 0; n < std::min(on_nodes.size(), on_hosts.size()); ++n) {
    const std::vector<int>& places = on_nodes[n];
    const std::vector<int>& host = on_hosts[n];
    const bool has_same_gpus =
        std::ranges::all_of(places, [&](int place) { return gpu_of(place) < std::ssize(host); });
    for (std::size_t i = 0; i < std::min(places.size(), host.size()); ++i)
      ranks[places[i]] = host[has_same_gpus ? gpu_of(places[i]) : i];
  }
  return ranks;
}

void CallSample::add(const Call& call, const Communicator& group) {
  if (group.ranks() < 2 || call.size == 0) return;
  DistinctCall key(call, group);
  std::vector<int> members = binding(key.nodes, group);
  const bool is_whole = std::ranges::count(members, -1) == 0;
  if (!is_whole) {
    std::vector<int> nodes;
    for (std::size_t place = 0; place < members.size(); ++place) {
      if (members[place] >= 0) nodes.push_back(key.nodes[place]);
    }
    std::erase(members, -1);
    if (members.size() < 2) return;
    key.nodes = renumbered(std::move(nodes));
    key.size = std::min(key.size, largest_probe(job_));
    key.root = 0;
    key.pair_sizes.clear();
  }
  entries_.try_emplace(std::move(key), Entry{std::move(members)}).first->second.is_whole |=
      is_whole;
}

void CallSample::add_sizes() {
  constexpr std::size_t enough_sizes = 3;
  std::map<std::vector<int>, std::map<Bytes, std::pair<DistinctCall, Entry>>> by_layout;
  for (const auto& [call, entry] : entries_) {
    auto& sizes = by_layout[call.nodes];
    // An uneven call is no row of the fit, but its even twin can be.
    sizes.try_emplace(call.pair_sizes.empty() ? call.size : 0, call, entry);
  }
  for (const auto& [nodes, sizes] : by_layout) {
    if (sizes.size() - sizes.count(0) >= enough_sizes) continue;
    auto [probe, entry] = sizes.rbegin()->second;
    probe.pair_sizes.clear();
    probe.size = std::min(probe.size, largest_probe(job_));
    entry.is_whole = false;
    const bool goes_down = probe.size >= 64 * KiB;
    for (std::size_t i = 0; i < enough_sizes; ++i) {
      entries_.try_emplace(probe, entry);
      probe.size = goes_down ? probe.size / 8 : probe.size * 8;
    }
  }
}

/// A barrier before each call keeps it from meeting the one before. The groups have no names, so
/// that a message describes a call by itself, and not by its place in this trace.
Trace CallSample::trace() const {
  std::vector<int> all(job_.ranks);
  std::iota(all.begin(), all.end(), 0);
  Trace trace{.ranks = job_.ranks, .groups = {{"", {all}}}};
  for (const int rank : all) trace.programs.push_back({.ranks = {rank}, .streams = {{}}});
  std::map<std::vector<int>, int> groups{{all, 0}};
  for (const auto& [call, entry] : entries_) {
    const auto [group, is_new] = groups.try_emplace(entry.members, trace.groups.size());
    if (is_new) trace.groups.push_back({"", {entry.members}});
    for (Program& program : trace.programs)
      program.operations.push_back({.kind = OperationKind::barrier});
    for (int place = 0; const int rank : entry.members)
      trace.programs[rank].operations.push_back(part_in(call, group->second, place++));
  }
  return trace;
}

std::map<DistinctCall, Seconds> CallSample::times_in(const Trace& replayed) const {
  std::map<DistinctCall, Seconds> times;
  std::vector<int> calls_made(job_.ranks);
  for (int barriers = 0; const auto& [call, entry] : entries_) {
    ++barriers;
    Seconds transit = Seconds::max();
    for (const int rank : entry.members) {
      const Operation& own = replayed.programs[rank].operations[barriers + calls_made[rank]++];
      transit = std::min(transit, own.duration.value());
    }
    if (entry.is_whole) times.emplace(call, transit);
  }
  return times;
}

bool CallSample::is_even(const replay::MeasuredPoint& point) const {
  return std::ranges::any_of(entries_, [&](const auto& entry) {
    const DistinctCall& call = entry.first;
    return call.pair_sizes.empty() && call.collective == point.collective &&
           call.size == point.size && std::ssize(call.nodes) == point.ranks;
  });
}

}  // namespace collsim
