// The engine's parts under Google Benchmark, whose flags it takes.

#include "engine/engine.hpp"

#include <random>

#include <benchmark/benchmark.h>

namespace collsim {
namespace {

/// Flows that each cross four of a quarter as many links.
void solve_random_flows(benchmark::State& state) {
  const auto flows = static_cast<int>(state.range(0));
  const int links = flows / 4;
  std::mt19937 dice(1);
  std::vector<ResourceId> crossed(4 * flows);
  for (ResourceId& link : crossed) link = static_cast<ResourceId>(dice() % links);
  FairShare solver;
  while (state.KeepRunning()) {
    solver.clear();
    for (int link = 0; link < links; ++link) solver.add_resource(1 + link % 7);
    for (std::size_t use = 0; use < crossed.size(); ++use) {
      if (use % 4 == 0) solver.add_flow(1);
      solver.add_demand({crossed[use], 1});
    }
    benchmark::DoNotOptimize(solver.solve().data());
  }
  state.SetItemsProcessed(state.iterations() * flows);
}

/// A queue of constant length, in which each event brings on another up to 4 µs later.
void hold_events(benchmark::State& state) {
  std::minstd_rand dice(1);
  EventQueue queue;
  std::int64_t handled = 0;
  const auto push = [&](int subject) {
    queue.push(queue.now() + Ticks(1 + dice() % (1U << 22U)), subject);
  };
  for (int subject = 0; subject < state.range(0); ++subject) push(subject);
  while (state.KeepRunning()) {
    queue.handle_next_instant([&](std::span<const int> subjects) {
      for (const int subject : subjects) push(subject);
      handled += std::ssize(subjects);
    });
  }
  state.SetItemsProcessed(handled);
}

/// Chains of 64 transfers of different lengths, four chains to a link, so that rates keep changing.
void run_chains(benchmark::State& state) {
  constexpr int length = 64;
  const auto chains = static_cast<int>(state.range(0));
  const std::vector<double> capacities(chains / 4, 50e9);
  while (state.KeepRunning()) {
    Engine engine(capacities);
    for (int chain = 0; chain < chains; ++chain) {
      const Demand demand{chain / 4, 1e5 + chain};
      ActivityId last = engine.add({microseconds(1), demand.amount, {}, {&demand, 1}});
      for (int i = 1; i < length; ++i) {
        const ActivityId next = engine.add_like(last);
        engine.depend(next, std::exchange(last, next));
      }
    }
    engine.run([](ActivityId id) { return std::to_string(id); });
  }
  state.SetItemsProcessed(state.iterations() * chains * length);
}

// NOLINTBEGIN: the library's macros
BENCHMARK(solve_random_flows)->RangeMultiplier(16)->Range(16, 65'536);
BENCHMARK(hold_events)->RangeMultiplier(16)->Range(16, 1'048'576);
BENCHMARK(run_chains)->RangeMultiplier(16)->Range(16, 4'096);
// NOLINTEND

}  // namespace
}  // namespace collsim

BENCHMARK_MAIN();
