#include "timing/analytic/analytic.hpp"

#include <algorithm>

#include "collsim/core/progress.hpp"
#include "schedule/limits.hpp"

namespace collsim {
namespace {

/// Sharing sets the times, and the times set the overlaps by which links are shared. That has
/// converged when no share changes, or when the call's time, which `set_times` returns, no longer
/// does: among millions of stages, some far from the critical path swing for hundreds of rounds.
template <typename SetTimes>
void share_in_rounds(Traffic& traffic, SetTimes set_times) {
  constexpr int most_rounds = 5000;
  constexpr int steady_rounds = 10;
  constexpr double tolerance = 1e-4;
  Progress progress("Sharing links");
  Seconds steady{};
  for (int round = 0, since = 0; round - since <= steady_rounds && traffic.overlaps.share();
       ++round) {
    if (round == most_rounds)
      throw InputError("this call's shares of its links do not settle. Give --detail chunk");
    if (const Seconds time = set_times(); abs(time - steady) > tolerance * time) {
      steady = time;
      since = round;
    }
    progress.advance();
  }
}

}  // namespace

std::unique_ptr<Stream> make_stream(const Schedule& schedule, const Call& call,
                                    Transport& transport) {
  if (const auto* rings = std::get_if<Rings>(&schedule))
    return make_stream(*rings, call, transport);
  if (const auto* bruck = std::get_if<Bruck>(&schedule)) {
    return make_stream(*bruck, call, transport);
  }
  if (const auto* set = std::get_if<Pipelines>(&schedule)) return make_stream(*set, transport);
  if (const auto* exchange = std::get_if<Exchange>(&schedule)) {
    return make_stream(*exchange, call, transport);
  }
  if (const auto* rounds = std::get_if<Rounds>(&schedule)) return make_stream(*rounds, transport);
  return nullptr;
}

std::vector<ActivityId> lower_streams(std::span<const std::unique_ptr<Stream>> streams,
                                      Engine& engine, Loads& loads, bool folds) {
  double least_stages = 0;
  for (const auto& stream : streams) least_stages += stream->least_stages();
  stage_limit.check(least_stages);
  Traffic traffic{loads, Overlaps(loads), folds && streams.size() == 1};
  traffic.overlaps.expect(static_cast<std::size_t>(least_stages));
  std::vector<std::vector<Demand>> demands;
  std::vector<std::size_t> staged;
  for (const auto& stream : streams) {
    check_stop();
    const std::size_t stages = traffic.overlaps.stages().size();
    stream->add_to(traffic);
    if (traffic.overlaps.stages().size() > stages) staged.push_back(demands.size());
    demands.push_back(loads.take());
  }
  for (const std::vector<Demand>& own : demands) loads.add(own, 1);

  std::vector<Seconds> durations;
  durations.reserve(streams.size());
  for (const auto& stream : streams) durations.push_back(stream->duration(traffic));
  share_in_rounds(traffic, [&] {
    for (const std::size_t i : staged) durations[i] = streams[i]->duration(traffic);
    return std::ranges::max(durations);
  });

  std::vector<ActivityId> activities;
  activities.reserve(streams.size());
  for (std::size_t i = 0; i < streams.size(); ++i) {
    // Sharing by the busiest link's bytes gives equal collectives equal parts of it.
    double work = 1;
    for (const Demand& demand : demands[i]) work = std::max(work, demand.amount);
    activities.push_back(
        engine.add({.work = work, .shortest = durations[i], .demands = demands[i]}));
  }
  return activities;
}

ActivityId lower_lone_stream(Stream& stream, Engine& engine, Loads& loads) {
  stage_limit.check(stream.least_stages());
  Traffic traffic{loads, Overlaps(loads), true};
  stream.add_to(traffic);
  Seconds time = stream.duration(traffic);
  share_in_rounds(traffic, [&] { return time = stream.duration(traffic); });
  for (const ResourceId id : loads.used()) time = std::max(time, loads.busy_time(id));
  return engine.add({.shortest = time});
}

Seconds service_time(const Leg& leg, const Loads& loads, double slices) {
  Seconds busiest{};
  for (const Demand& demand : leg.demands) {
    busiest = std::max(busiest, loads.busy_time(demand.resource));
  }
  return leg.overhead + std::max(leg.shortest, busiest / slices);
}

}  // namespace collsim
