#include "engine/engine.hpp"

#include "dice.hpp"
#include "support.hpp"

namespace collsim {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

struct Flow {
  std::vector<Demand> demands;
  double cap = 1e9;
};

std::vector<double> shares(const std::vector<double>& capacities, const std::vector<Flow>& flows) {
  FairShare solver;
  for (const double capacity : capacities) solver.add_resource(capacity);
  for (const Flow& flow : flows) {
    solver.add_flow(flow.cap);
    for (const Demand& demand : flow.demands) solver.add_demand(demand);
  }
  const std::span<const double> rates = solver.solve();
  return {rates.begin(), rates.end()};
}

auto near(const std::vector<double>& values) {
  return Pointwise(DoubleNear(1e-9), values);
}

double random_amount(Dice& dice) {
  return 1 + dice.below(8);
}

std::vector<double> random_capacities(Dice& dice) {
  std::vector<double> all(1 + dice.below(12));
  for (double& capacity : all) capacity = random_amount(dice);
  return all;
}

std::vector<Demand> random_demands(Dice& dice, const std::vector<double>& capacities) {
  std::vector<Demand> all(dice.below(4));
  for (Demand& demand : all) demand = {dice.below(capacities.size()), random_amount(dice)};
  return all;
}

TEST(FairShare, EqualFlowsSplitALink) {
  EXPECT_THAT(shares({12}, {{{{0, 1}}}, {{{0, 1}}}, {{{0, 1}}}}), near({4, 4, 4}));
}

TEST(FairShare, WhatACappedFlowLeavesGoesToTheOthers) {
  EXPECT_THAT(shares({12}, {{{{0, 1}}, 2}, {{{0, 1}}}, {{{0, 1}}}}), near({2, 5, 5}));
}

TEST(FairShare, RatesAreEqualWhateverTheyDemand) {
  // r + 3r = 12.
  EXPECT_THAT(shares({12}, {{{{0, 1}}}, {{{0, 3}}}}), near({3, 3}));
}

TEST(FairShare, BottlenecksFillFromTheNarrowestUp) {
  // Link 0 holds its two flows to 1, which leaves 9 of link 1 to two more, and 20 - 4.5 of link 2.
  EXPECT_THAT(shares({2, 10, 20},
                     {{{{0, 1}}}, {{{0, 1}, {1, 1}}}, {{{1, 1}}}, {{{1, 1}, {2, 1}}}, {{{2, 1}}}}),
              near({1, 1, 4.5, 4.5, 15.5}));
}

TEST(FairShare, ADeadLinkStopsOnlyItsUsers) {
  EXPECT_THAT(shares({0, 6}, {{{{0, 1}, {1, 1}}}, {{{1, 1}}}, {{}, 7}}), near({0, 6, 7}));
}

// Max-min fairness is unique: each flow is at its cap, or is the fastest on a full link.
TEST(FairShare, RandomSystemsMeetTheDefinition) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const std::vector<double> capacities = random_capacities(dice);
    std::vector<Flow> flows(1 + dice.below(20));
    for (Flow& flow : flows) flow = {random_demands(dice, capacities), random_amount(dice) / 8};
    const std::vector<double> rates = shares(capacities, flows);

    std::vector<double> left = capacities;
    std::vector<double> fastest(capacities.size());
    for (std::size_t f = 0; f < flows.size(); ++f) {
      for (const auto& [link, amount] : flows[f].demands) {
        left[link] -= amount * rates[f];
        fastest[link] = std::max(fastest[link], rates[f]);
      }
    }
    ASSERT_GE(std::ranges::min(left), -1e-9) << "seed " << seed;
    for (std::size_t f = 0; f < flows.size(); ++f) {
      const bool held = std::ranges::any_of(flows[f].demands, [&](const Demand& demand) {
        return left[demand.resource] < 1e-9 && rates[f] > fastest[demand.resource] - 1e-9;
      });
      ASSERT_LE(rates[f], flows[f].cap) << "seed " << seed;
      ASSERT_TRUE(held || rates[f] == flows[f].cap) << "seed " << seed;
    }
  }
}

std::string letter(ActivityId id) {
  return {static_cast<char>('A' + id)};
}

ActivityId add_flow(Engine& engine, ResourceId link, double bytes, double latency = 0) {
  const std::vector<Demand> demands{{link, bytes}};
  return engine.add({.latency = Seconds(latency), .work = bytes, .demands = demands});
}

std::vector<double> finish_times(Engine& engine, int activities) {
  engine.run(letter);
  std::vector<double> times(activities);
  for (int id = 0; id < activities; ++id) times[id] = Seconds(engine.finish_time(id)).count();
  return times;
}

TEST(Engine, RatesChangeAsFlowsComeAndGo) {
  // A moves 10 alone, then 20 at half rate while B runs from 1 to 5, and its last 30 alone.
  Engine engine(std::vector{10.0});
  add_flow(engine, 0, 60);
  add_flow(engine, 0, 20, 1);
  EXPECT_THAT(finish_times(engine, 2), near({8, 5}));
}

TEST(Engine, WorkStartsAfterTheLastDependencyItsLagAndTheLatency) {
  Engine engine(std::vector{10.0, 10.0});
  const ActivityId a = add_flow(engine, 0, 10);
  const ActivityId b = add_flow(engine, 1, 30);
  const ActivityId c = add_flow(engine, 0, 10, 0.5);
  const ActivityId d = engine.add({});
  engine.depend(c, a, Seconds(4));
  engine.depend(c, b);
  engine.depend(d, c);
  EXPECT_THAT(finish_times(engine, 4), near({1, 3, 6.5, 6.5}));
}

TEST(Engine, ARateCapLeavesTheLinkToOthers) {
  // A is capped at 2 a second, so B gets 8.
  Engine engine(std::vector{10.0});
  engine.add({.work = 20, .shortest = Seconds(10), .demands = std::vector<Demand>{{0, 20}}});
  add_flow(engine, 0, 40);
  EXPECT_THAT(finish_times(engine, 2), near({10, 5}));
}

TEST(Engine, ACopyDoesWhatItsModelDoes) {
  // Both wait for 1, and then move 20 each at 5 a second.
  Engine engine(std::vector{10.0});
  engine.add_like(add_flow(engine, 0, 20, 1));
  EXPECT_THAT(finish_times(engine, 2), near({5, 5}));
}

TEST(Engine, WorkFollowsACapacityDownToNothingAndPastItsFirstValue) {
  // 20 in the first 2 seconds, 6 in the next 3, none for 4, and the last 74 at 37 a second.
  Engine engine(std::vector{10.0});
  add_flow(engine, 0, 100);
  engine.change_at(Seconds(9), 0, 37);
  engine.change_at(Seconds(2), 0, 2);
  engine.change_at(Seconds(5), 0, 0);
  EXPECT_THAT(finish_times(engine, 1), near({11}));
}

TEST(Engine, ALinkThatDiesForGoodStarvesOnlyUnfinishedWork) {
  for (const double death : {1.0, 2.0}) {
    Engine engine(std::vector{10.0});
    add_flow(engine, 0, 20);
    engine.change_at(Seconds(death), 0, 0);
    if (death < 2) {
      EXPECT_THAT([&] { engine.run(letter); }, RefusesWith("A can never finish"));
    } else {
      EXPECT_THAT(finish_times(engine, 1), near({2}));
    }
  }
}

TEST(Engine, AHoldOutlastsAChangeOfCapacity) {
  // 4 is held until 3: A moves 6 in the first second, 32 in two more, and the last 20 in one.
  Engine engine(std::vector{10.0});
  add_flow(engine, 0, 58);
  const ActivityId from = engine.add({});
  const ActivityId until = engine.add({.latency = Seconds(3)});
  engine.depend(until, from);
  engine.hold({0, 4}, from, until);
  engine.change_at(Seconds(1), 0, 20);
  EXPECT_THAT(finish_times(engine, 1), near({4}));
}

TEST(Engine, ARevisedActivityKeepsTheFractionThatIsLeft) {
  // At 2, A has 3/4 left, which takes 3/4 of 16 on its new link. B then has 30 to move alone.
  Engine engine(std::vector{10.0, 5.0});
  const ActivityId a = add_flow(engine, 0, 40);
  add_flow(engine, 0, 40);
  engine.revise_at(Seconds(2), a, {.work = 80, .demands = std::vector<Demand>{{1, 80}}});
  EXPECT_THAT(finish_times(engine, 2), near({14, 5}));
}

TEST(Engine, ARevisionChangesWhatWaitsOrWorksAndNotWhatIsDone) {
  Engine engine(std::vector<double>{});
  const ActivityId finished = engine.add({.shortest = Seconds(1)});
  const ActivityId ending = engine.add({.shortest = Seconds(2)});
  const ActivityId working = engine.add({.shortest = Seconds(4)});
  const ActivityId blocked = engine.add({.shortest = Seconds(4)});
  engine.depend(blocked, working);
  for (const ActivityId id : {finished, ending, working, blocked})
    engine.revise_at(Seconds(2), id, {.latency = Seconds(1), .shortest = Seconds(10)});
  EXPECT_THAT(finish_times(engine, 4), near({1, 2, 2 + 5, 7 + 1 + 10}));
}

TEST(EventQueue, HandsOverEventsByTimeAndThenByArrival) {
  Dice dice(1);
  EventQueue queue;
  std::vector<std::pair<Ticks, int>> pushed;
  std::vector<std::pair<Ticks, int>> handled;
  const auto push = [&] {
    const Ticks delay(std::int64_t{dice.below(4)} << dice.below(40));
    pushed.emplace_back(queue.now() + delay, pushed.size());
    queue.push(pushed.back().first, pushed.back().second);
  };
  for (int i = 0; i < 50; ++i) push();
  while (queue.handle_next_instant([&](std::span<const int> subjects) {
    for (const int subject : subjects) {
      handled.emplace_back(queue.now(), subject);
      if (pushed.size() < 2000) push();
    }
  })) {
  }
  std::ranges::sort(pushed);
  EXPECT_EQ(handled, pushed);
}

std::vector<double> random_run(unsigned seed, Engine::Solve solve) {
  constexpr int activities = 60;
  Dice dice(seed);
  const std::vector<double> capacities = random_capacities(dice);
  Engine engine(capacities, solve);
  for (int id = 0; id < activities; ++id) {
    // Small whole numbers make many events coincide.
    engine.add({Seconds(dice.below(3)), random_amount(dice), Seconds(dice.below(3) * dice.below(9)),
                random_demands(dice, capacities)});
    for (int waits = id > 0 ? dice.below(3) : 0; waits > 0; --waits) {
      const ActivityId earlier = dice.below(id);
      engine.depend(id, earlier, Seconds(dice.below(2)));
    }
  }
  for (int changes = dice.below(8); changes > 0; --changes) {
    const int link = dice.below(capacities.size());
    const Seconds time(dice.below(40));
    engine.change_at(time, link, dice.below(3));
    engine.change_at(time + Seconds(random_amount(dice)), link, random_amount(dice));
    engine.revise_at(
        time, dice.below(activities),
        {{}, random_amount(dice), Seconds(dice.below(9)), random_demands(dice, capacities)});
  }
  return finish_times(engine, activities);
}

TEST(Engine, IncrementalSolvingMatchesTheFullSolve) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    ASSERT_THAT(random_run(seed, Engine::Solve::incremental),
                Pointwise(DoubleNear(1e-7), random_run(seed, Engine::Solve::full)))
        << "seed " << seed;
  }
}

TEST(Engine, RepeatsItselfExactly) {
  EXPECT_EQ(random_run(7, Engine::Solve::incremental), random_run(7, Engine::Solve::incremental));
}

TEST(Engine, NamesTheCycleAndNotWhatWaitsForIt) {
  Engine engine(std::vector{1.0});
  for (int id = 0; id < 4; ++id) add_flow(engine, 0, 1);
  engine.depend(0, 1);
  engine.depend(1, 2);
  engine.depend(2, 1);
  engine.depend(2, 3);
  EXPECT_THAT([&] { engine.run(letter); },
              ::testing::ThrowsMessage<InputError>(
                  ::testing::AnyOf(::testing::StrEq("deadlock: B waits for C waits for B"),
                                   ::testing::StrEq("deadlock: C waits for B waits for C"))));
}

TEST(Engine, NamesStarvedWork) {
  for (const Engine::Solve solve : {Engine::Solve::incremental, Engine::Solve::full}) {
    Engine engine(std::vector{1.0, 0.0}, solve);
    const ActivityId waiting = add_flow(engine, 0, 1);
    engine.depend(waiting, add_flow(engine, 1, 1));
    EXPECT_THAT([&] { engine.run(letter); }, RefusesWith("B can never finish"));
  }
}

TEST(Engine, RefusesTimesThatItsClockCannotHold) {
  Engine engine(std::vector{1.0});
  add_flow(engine, 0, 1e12);
  EXPECT_THAT([&] { engine.run(letter); }, RefusesWith("past the limit"));
}

}  // namespace
}  // namespace collsim
