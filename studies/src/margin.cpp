#include "margin.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "collsim/topology/overrides.hpp"

namespace collsim {
namespace {

/// A run of no topology counts as no site's own, but no job has more ranks than it.
Profile as_if_fitted_at_every_scale(Profile profile) {
  profile.fitted_on.push_back({.topology = std::string(1, '\0'), .ranks = most_gpus});
  return profile;
}

/// Calls that are in doubt alike.
struct CallKind {
  Collective collective;
  Bytes size;
  int ranks;
  int nodes;

  friend auto operator<=>(const CallKind&, const CallKind&) = default;
};

/// The transit of each kind of call on the critical path, longest first.
std::vector<std::pair<CallKind, Seconds>> critical_transit(const Step& step) {
  std::map<int, int> nodes_of_comms;
  std::map<CallKind, Seconds> transit;
  for (const PathSegment& segment : step.critical_path) {
    if (segment.part != PathPart::transit) continue;
    const StepCall& made = step.calls[segment.call];
    const std::vector<int>& ranks = step.comms[made.comms].members.front();
    int& nodes = nodes_of_comms[made.comms];
    if (nodes == 0) {
      std::set<int> distinct;
      for (const int rank : ranks) distinct.insert(step.node_of[rank]);
      nodes = static_cast<int>(distinct.size());
    }
    transit[{made.call->collective, made.call->size.value_or(1), static_cast<int>(ranks.size()),
             nodes}] += segment.end - segment.start;
  }
  std::vector<std::pair<CallKind, Seconds>> kinds(transit.begin(), transit.end());
  std::ranges::stable_sort(kinds, std::greater(), &std::pair<CallKind, Seconds>::second);
  return kinds;
}

/// A sound cluster of the same nodes that holds just such a call's ranks.
System stand_in_for(const CallKind& kind, const System& system) {
  System small{.topology = system.topology,
               .gpus_per_node = divide_up(kind.ranks, kind.nodes),
               .library = {.library = system.library.library, .settings = system.library.settings},
               .launch = system.launch};
  small.topology.fabric = {};
  set_node_count(small.topology, kind.nodes);
  return small;
}

}  // namespace

MarginFinder::MarginFinder(const Profile& profile)
    : profile_(as_if_fitted_at_every_scale(profile)), ranges_(profile_) {}

double MarginFinder::of_call(const Simulator& simulator, const PlannedCall& call,
                             Seconds predicted) const {
  if (predicted <= Seconds()) return least_margin;
  const Range range = ranges_.around(simulator, call, predicted);
  return std::max(least_margin, std::exp(range.half_width) - 1);
}

double MarginFinder::of_item(const System& system, const Workload& workload,
                             std::size_t item) const {
  Warnings said_already;
  if (workload.trace) {
    return of_step(system, simulate_step(*workload.trace, system, profile_, workload.step_options,
                                         said_already));
  }
  const Simulator simulator(system, said_already);
  const PlannedCall call = simulator.prepare(workload.calls[item]);
  return of_call(simulator, call, simulator.simulate(call, profile_).time);
}

double MarginFinder::of_step(const System& system, const Step& step) const {
  // The longest few kinds speak for the others.
  constexpr int most_kinds = 4;
  int sampled_kinds = 0;
  Seconds transit{};
  Seconds sampled{};
  Seconds doubt{};
  for (const auto& [kind, time] : critical_transit(step)) {
    transit += time;
    if (sampled_kinds == most_kinds) continue;
    try {
      Warnings said_already;
      const Simulator simulator(stand_in_for(kind, system), said_already);
      const PlannedCall call = simulator.prepare({kind.collective, kind.size}, Timing::device);
      doubt += time * of_call(simulator, call, simulator.simulate(call, profile_).time);
    } catch (const InputError&) {
      // In a cluster of several kinds of node, the first ones may have too few GPUs.
      doubt += time * ninety_percent * profile_.scatter;
    }
    sampled += time;
    ++sampled_kinds;
  }
  if (sampled <= Seconds()) return least_margin;
  return std::max(least_margin, (doubt / sampled) * (transit / step.total));
}

}  // namespace collsim
