#include "collsim/simulator/lowering/stream.hpp"

#include <algorithm>

namespace collsim {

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
                                      Engine& engine, Loads& loads) {
  Traffic traffic{loads, Overlaps(loads)};
  std::vector<std::vector<Demand>> demands;
  std::vector<std::size_t> staged;
  for (const auto& stream : streams) {
    const std::size_t stages = traffic.overlaps.stages().size();
    stream->add_to(traffic);
    if (traffic.overlaps.stages().size() > stages) staged.push_back(demands.size());
    demands.push_back(loads.take());
  }
  for (const std::vector<Demand>& own : demands) loads.add(own, 1);

  std::vector<Seconds> durations;
  durations.reserve(streams.size());
  for (const auto& stream : streams) durations.push_back(stream->duration(traffic));
  // Sharing sets the times, and the times set the overlaps by which links are shared.
  constexpr int rounds = 8;
  for (int round = 0; round < rounds && traffic.overlaps.share(); ++round) {
    for (const std::size_t i : staged) durations[i] = streams[i]->duration(traffic);
  }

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

Seconds service_time(const Leg& leg, const Loads& loads, double slices) {
  Seconds busiest{};
  for (const Demand& demand : leg.demands) {
    busiest = std::max(busiest, loads.busy_time(demand.resource));
  }
  return leg.overhead + std::max(leg.shortest, busiest / slices);
}

Seconds windowed_gap(Seconds gap, Seconds round_trip, int window, std::int64_t slices) {
  if (window == 0 || slices <= window) return gap;
  const std::int64_t gaps = slices - 1;
  const std::int64_t round_trips = gaps / window;
  return std::max(gap, (round_trips * round_trip + gaps % window * gap) / gaps);
}

}  // namespace collsim
