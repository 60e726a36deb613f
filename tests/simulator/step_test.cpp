#include "collsim/simulator/step/step.hpp"

#include <numeric>

#include "collsim/workloads/transformer_step.hpp"
#include "engine/engine.hpp"
#include "systems.hpp"

namespace collsim::workload_tests {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr Seconds ms(1e-3);
constexpr double nanosecond = 1e-9;

std::vector<int> ranks_from(int first, int count) {
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), first);
  return ranks;
}

Operation work(Seconds length, int stream = 0, std::vector<int> after = {}) {
  return {.stream = stream, .after = std::move(after), .duration = length};
}

Operation collective(Collective kind, std::optional<Bytes> size, int group = 0, int stream = 0,
                     std::vector<int> after = {}) {
  return {.kind = OperationKind::collective,
          .stream = stream,
          .after = std::move(after),
          .communication = {group, kind, size}};
}

Operation all_reduce(std::optional<Bytes> size, int group = 0, int stream = 0,
                     std::vector<int> after = {}) {
  return collective(Collective::all_reduce, size, group, stream, std::move(after));
}

Operation half(OperationKind kind, int peer, Bytes size, bool joins_next = false) {
  return {.kind = kind, .communication = {.size = size, .peer = peer, .joins_next = joins_next}};
}

Operation timed(Operation operation, Seconds start, Seconds duration) {
  operation.start = start;
  operation.duration = duration;
  return operation;
}

Program program(std::vector<int> ranks, std::vector<Operation> operations, Seconds start = {}) {
  return {.ranks = std::move(ranks),
          .start = start,
          .streams = {{"first"}, {"second"}, {"host", true}},
          .operations = std::move(operations),
          .file = "step.json"};
}

/// Group 0 holds every rank.
Trace job(int ranks, std::vector<Program> programs, std::vector<Group> others = {}) {
  others.insert(others.begin(), {"world", {ranks_from(0, ranks)}});
  return {.ranks = ranks, .groups = std::move(others), .programs = std::move(programs)};
}

Trace job_of_all(int ranks, std::vector<Operation> operations, std::vector<Group> others = {}) {
  return job(ranks, {program(ranks_from(0, ranks), std::move(operations))}, std::move(others));
}

class Workload : public ::testing::Test {
 protected:
  Step run(const Trace& trace, const StepOptions& options = {}) {
    return simulate_step(trace, system, *profile, options, warnings);
  }
  double total(const Trace& trace, const WhatIf& what_if = {}) {
    return run(trace, {.what_if = what_if}).total.count();
  }

  System system = system_of("dgx-a100", 1);
  const Profile* profile = &plain_profile();
  Warnings warnings;
};

TEST(Holds, TakeCapacityWhileTheyLast) {
  Engine engine(std::vector{1.0});
  const Demand all{0, 4};
  const ActivityId worker = engine.add({.work = 4, .demands = {&all, 1}});
  const ActivityId from = engine.add({.latency = Seconds(1)});
  const ActivityId until = engine.add({.latency = Seconds(2)});
  engine.depend(until, from);
  engine.hold({0, 0.25}, from, until);
  engine.run([](ActivityId) { return ""; });
  EXPECT_NEAR(Seconds(engine.finish_time(worker)).count(), 4 + 2 * 0.25, nanosecond);
}

TEST_F(Workload, ALoneCallTakesItsDeviceTime) {
  system = system_of("dgx-a100", 2);
  for (const Collective kind : {Collective::all_reduce, Collective::alltoall, Collective::reduce}) {
    EXPECT_NEAR(total(job_of_all(16, {collective(kind, 8 * MiB)})),
                seconds_of(system, {kind, 8 * MiB}), nanosecond);
  }
}

TEST_F(Workload, TwoCallsHalveOneBottleneckAndLeaveDisjointLinksAlone) {
  system = system_of("dgx-a100", 2, 0, "ring", "simple");
  profile = &ideal_profile();
  const std::vector<Group> groups{
      {"rail", {{0, 8}}}, {"same rail", {{0, 8}}}, {"far rail", {{6, 14}}}};
  const auto beside = [&](std::vector<int> ranks, int group) {
    return total(job(16,
                     {program({0, 8}, {all_reduce(GiB, 1)}),
                      program(std::move(ranks), {all_reduce(GiB, group)})},
                     groups));
  };
  const double one = total(job(16, {program({0, 8}, {all_reduce(GiB, 1)})}, groups));
  EXPECT_NEAR(
      total(job(16, {program({0, 8}, {all_reduce(GiB, 1), all_reduce(GiB, 2, 1)})}, groups)),
      2 * one, 0.01 * one);
  EXPECT_NEAR(beside({6, 14}, 3), one, nanosecond);
}

TEST_F(Workload, AlikeCommunicatorsStillShareTheirUplinks) {
  system = system_of("dgx-a100", 4, 1, "ring", "simple");
  system.topology.fabric = {.nodes_per_group = 2, .oversubscription = 8};
  profile = &ideal_profile();
  const Group pairs{"pairs", {{0, 2}, {1, 3}}};
  const double one = total(job(4, {program({0, 2}, {all_reduce(GiB, 1)})}, {pairs}));
  const Step both = run(job_of_all(4, {all_reduce(GiB, 1)}, {pairs}));
  EXPECT_EQ(both.calls.size(), 1);
  EXPECT_NEAR(both.total.count(), 2 * one, 0.01 * one);
  EXPECT_THAT(both.busiest_links.front().name, HasSubstr("uplinks"));
}

TEST_F(Workload, EmptyAndTinyCallsLetTheirDependentRun) {
  const Step step = run(job_of_all(
      8, {collective(Collective::reduce_scatter, 0), all_reduce(4), work(ms, 1, {0, 1})}));
  EXPECT_TRUE(step.calls[0].price->loads.empty());
  EXPECT_NEAR(step.calls[1].transit.count(), seconds_of(system, {Collective::all_reduce, 4}),
              nanosecond);
  EXPECT_GT(step.calls[1].transit, step.calls[0].transit);
  EXPECT_NEAR(step.total.count(), (step.calls[0].transit + step.calls[1].transit + ms).count(),
              nanosecond);
}

TEST_F(Workload, RanksOutsideAGroupWaitForIt) {
  const Operation gather = collective(Collective::all_gather, MiB);
  const Step step = run(job(8,
                            {program(ranks_from(0, 4), {gather}),
                             program(ranks_from(4, 4), {all_reduce(64 * MiB, 1), gather})},
                            {{"upper", {ranks_from(4, 4)}}}));
  const Seconds reduction = step.calls[1].transit;
  EXPECT_GT(reduction, 0.1 * ms);
  EXPECT_NEAR(step.ranks[step.alike_of[0]].wait.count(), reduction.count(), nanosecond);
  EXPECT_NEAR(step.ranks[step.alike_of[4]].wait.count(), 0, nanosecond);
}

TEST_F(Workload, OppositeOrderIsACycle) {
  const Trace trace = job(2,
                          {program({0}, {all_reduce(MiB, 0), all_reduce(MiB, 1)}),
                           program({1}, {all_reduce(MiB, 1), all_reduce(MiB, 0)})},
                          {{"other", {{0, 1}}}});
  EXPECT_THAT([&] { run(trace); },
              RefusesWith("step.json", "rank 0", "rank 1", "operation", "'world'", "'other'"));
}

TEST_F(Workload, ALateRankIsChargedAndTheNetworkIsNot) {
  system = system_of("dgx-a100", 20);
  const Step step = run(job_of_all(160, {all_reduce(228)}),
                        {.what_if = {.slow_ranks = {{77, {.delay = 4 * ms}}}}});
  ASSERT_EQ(step.calls.size(), 1);
  EXPECT_NEAR(step.calls[0].wait.count(), 4e-3, nanosecond);
  EXPECT_NEAR(step.calls[0].transit.count(), seconds_of(system, {Collective::all_reduce, 228}),
              nanosecond);
  for (const AlikeRanks& alike : step.ranks)
    EXPECT_NEAR(alike.caused_wait.count(), alike.ranks == std::vector{77} ? 4e-3 : 0, nanosecond);
  ASSERT_EQ(step.critical_path.size(), 2);
  EXPECT_EQ(step.critical_path[0].part, PathPart::late_start);
  EXPECT_EQ(step.critical_path[0].rank, 77);
}

TEST_F(Workload, ChannelsTakeMultiprocessorsFromDeviceComputeOnly) {
  const Step step = run(job_of_all(8, {work(100 * ms), all_reduce(GiB, 0, 1), work(100 * ms, 2)}));
  const StepCall& call = step.calls[0];
  ASSERT_GT(call.price->channels, 1);
  EXPECT_NEAR(step.total.count(), (100 * ms + call.transit * call.price->channels / 108).count(),
              nanosecond);
  EXPECT_NEAR(step.ranks[0].operations[2].end.count(), 0.1, nanosecond);
  EXPECT_NEAR(step.exposed.count(), 0, nanosecond);
}

TEST_F(Workload, ATopologyStatesItsOwnMultiprocessors) {
  system.topology =
      read_topology_json({"mine.json", write_topology_json(load_preset("h100-nvlink-pairs"))});
  const Step step = run(job_of_all(2, {work(100 * ms), all_reduce(64 * MiB, 0, 1)}));
  const StepCall& call = step.calls[0];
  EXPECT_NEAR(step.total.count(), (100 * ms + call.transit * call.price->channels / 114).count(),
              nanosecond);
}

TEST_F(Workload, CapturedComputeIsNotSlowedTwice) {
  Trace trace =
      job_of_all(8, {timed(work(ms), {}, 100 * ms), timed(all_reduce(GiB, 0, 1), {}, 60 * ms)});
  trace.is_captured = true;
  EXPECT_NEAR(run(trace, {.measured_transit = true}).total.count(), 0.1, nanosecond);
  const Step faster = run(trace);
  const StepCall& call = faster.calls[0];
  EXPECT_NEAR(faster.total.count(),
              (100 * ms - (60 * ms - call.transit) * call.price->channels / 108).count(),
              nanosecond);
  trace.programs[0].operations[1].start.reset();
  EXPECT_NEAR(total(trace), 0.1, nanosecond);
}

TEST_F(Workload, ExposedTimeIsWhatNoComputeHides) {
  Trace trace =
      job_of_all(2, {work(3 * ms), timed(all_reduce(MiB, 0, 1), {}, 5 * ms), work(9 * ms, 2)});
  trace.is_captured = true;
  const Step step = run(trace, {.measured_transit = true});
  EXPECT_NEAR(step.exposed.count(), 2e-3, nanosecond);
  EXPECT_NEAR(step.calls[0].exposed.count(), 2e-3, nanosecond);
}

TEST_F(Workload, MeasuredTransitIsTheShortestDurationOrTheStatedOne) {
  Trace trace = job(2, {program({0}, {timed(all_reduce(MiB), {}, 9 * ms)}),
                        program({1}, {work(6 * ms), timed(all_reduce(MiB), 6 * ms, 2 * ms)})});
  const Step step = run(trace, {.measured_transit = true});
  EXPECT_NEAR(step.calls[0].wait.count(), 6e-3, nanosecond);
  EXPECT_NEAR(step.calls[0].transit.count(), 2e-3, nanosecond);
  trace.programs[0].operations[0].communication.transit = ms;
  EXPECT_NEAR(run(trace, {.measured_transit = true}).total.count(), 7e-3, nanosecond);
}

TEST_F(Workload, SaysWhatItAssumes) {
  const Step step = run(job(8,
                            {program({3}, {all_reduce(MiB), all_reduce({}),
                                           timed(all_reduce({}), {}, ms), all_reduce(MiB, 1)})},
                            {{"self", {{3}}}}));
  EXPECT_NEAR(step.calls[0].transit.count(), seconds_of(system, {Collective::all_reduce, MiB}),
              nanosecond);
  EXPECT_NEAR(step.calls[1].transit.count(), seconds_of(system, {Collective::all_reduce, 4}),
              nanosecond);
  EXPECT_NEAR(step.calls[2].transit.count(), 1e-3, nanosecond);
  EXPECT_NEAR(step.calls[3].transit.count(), 1e-6, nanosecond);
  EXPECT_THAT(warnings,
              ElementsAre(HasSubstr("latency alone"), HasSubstr("given the measured time")));
}

TEST_F(Workload, ABatchOfSendsAndReceivesStartsTogether) {
  const auto swap_with = [](int peer, bool together) {
    return program({1 - peer}, {half(OperationKind::send, peer, 64 * MiB, together),
                                half(OperationKind::receive, peer, 64 * MiB)});
  };
  system.gpus_per_node = 2;
  EXPECT_NEAR(total(job(2, {swap_with(0, true), swap_with(1, true)})),
              seconds_of(system, {Collective::send, 64 * MiB}), nanosecond);
  EXPECT_THAT([&] { run(job(2, {swap_with(0, false), swap_with(1, false)})); },
              RefusesWith("rank 0", "send"));
}

TEST_F(Workload, AnUnevenAlltoallIsAsSlowAsItsBusiestReceiver) {
  profile = &ideal_profile();
  Operation skewed = collective(Collective::alltoall, GiB);
  const double even = total(job_of_all(8, {skewed}));
  skewed.communication.splits = {GiB, 0, 0, 0, 0, 0, 0, 0};
  EXPECT_NEAR(total(job_of_all(8, {skewed})) / even, 8, 0.1);
}

TEST_F(Workload, AForcedAlgorithmHoldsWhereItCan) {
  const Trace trace = job_of_all(8, {all_reduce(GiB), collective(Collective::alltoall, MiB)});
  EXPECT_EQ(run(trace).calls[0].price->algorithm, "ring");
  system.library.algorithm = "tree";
  const Step step = run(trace);
  EXPECT_EQ(step.calls[0].price->algorithm, "tree");
  EXPECT_EQ(step.calls[1].price->algorithm, "direct");
  EXPECT_THAT(warnings, Contains(HasSubstr("cannot run alltoall")));
  system.library.algorithm = "treee";
  EXPECT_THAT([&] { run(trace); }, RefusesWith("treee"));
}

constexpr ModelShape toy_model{.layers = 8, .hidden = 1024, .heads = 8};

TEST_F(Workload, ThePipelineBubbleIsTheClosedForm) {
  for (const auto& [stages, batches] : {std::pair(4, 8), {8, 3}, {2, 1}}) {
    // Compute this slow leaves the sends nothing to add.
    const Step step = run(generate_step(
        toy_model, {.pipeline = stages, .micro_batches = batches, .peak_flops = 1e10}));
    EXPECT_NEAR(step.total / step.ranks[0].compute, (batches + stages - 1.0) / batches, 1e-3);
  }
}

TEST_F(Workload, FoldingChangesNoResult) {
  ModelShape model = toy_model;
  model.layers = 4;
  model.experts = 4;
  const Trace trace = generate_step(
      model,
      {.data = 8, .tensor = 2, .pipeline = 2, .expert = 4, .zero_stage = 3, .micro_batches = 2});
  system = system_of("dgx-a100", 4, 0, "ring");
  system.topology.fabric = {.nodes_per_group = 1, .oversubscription = 2};
  const double healthy = total(trace);
  for (const bool is_faulty : {false, true}) {
    if (is_faulty) system.degradations = {{"nic:2:3", 0.1}};
    const Step folded = run(trace);
    const Step plain = run(trace, {.folds = false});
    EXPECT_LT(folded.ranks.size(), plain.ranks.size());
    EXPECT_EQ(folded.total.count() > 1.01 * healthy, is_faulty);
    for (int rank = 0; rank < trace.ranks; ++rank) {
      EXPECT_NEAR(folded.ranks[folded.alike_of[rank]].end / plain.ranks[rank].end, 1, 1e-6);
      EXPECT_NEAR(folded.ranks[folded.alike_of[rank]].exposed / plain.ranks[rank].exposed, 1, 1e-6);
    }
    EXPECT_NEAR(folded.exposed / plain.exposed, 1, 1e-6);
    Seconds path{};
    for (const PathSegment& segment : folded.critical_path) path += segment.end - segment.start;
    EXPECT_NEAR(path.count(), folded.total.count(), nanosecond);
  }
}

TEST_F(Workload, WorkGrowsWithWhatDiffersAndNotWithRanks) {
  system = system_of("dgx-a100", 128, 0, "ring");
  const Step step = run(generate_step(toy_model, {.data = 64, .tensor = 8, .pipeline = 2}));
  EXPECT_LE(step.ranks.size(), 16);
}

TEST_F(Workload, FasterComputeLeavesTheHostAndASlowRankDoesNot) {
  const Trace trace = job_of_all(4, {work(2 * ms, 2), work(8 * ms, 0, {0}), all_reduce(MiB)});
  const double usual = total(trace);
  EXPECT_NEAR(total(trace, {.compute_speed = 2}), usual - 4e-3, nanosecond);
  EXPECT_NEAR(total(trace, {.slow_ranks = {{1, {1.5}}}}), usual + 5e-3, nanosecond);
  EXPECT_THAT([&] { total(trace, {.slow_ranks = {{4, {}}}}); }, RefusesWith("no rank 4"));
}

TEST_F(Workload, MoreDataParallelRanksMatchAPlanWithThem) {
  system = system_of("dgx-a100", 4);
  const Trace small = generate_step(toy_model, {.data = 2, .tensor = 4});
  EXPECT_NEAR(total(small, {.data_parallel = 8}),
              total(generate_step(toy_model, {.data = 8, .tensor = 4})), nanosecond);
  EXPECT_THAT([&] { total(small, {.data_parallel = 3}); }, RefusesWith("a multiple of 2"));
  EXPECT_THAT([&] { total(small, {.data_parallel = 16}); }, RefusesWith("Raise --nodes"));
  const Trace no_replicas = generate_step(toy_model, {.tensor = 4});
  EXPECT_THAT([&] { total(no_replicas, {.data_parallel = 8}); }, RefusesWith("--data-group"));
}

TEST_F(Workload, BucketsAreCutAnewAndWaitForTheirLastByte) {
  // Each of two steps: three buckets of 4 MiB, each after two kernels, and then the update.
  std::vector<Operation> operations;
  for (int bucket = 0; bucket < 6; ++bucket) {
    operations.insert(operations.end(), {work(ms), work(ms)});
    const auto last = static_cast<int>(operations.size()) - 1;
    operations.push_back(all_reduce(4 * MiB, 0, 1, {last}));
    if (bucket % 3 == 2) operations.push_back(work(ms, 0, {last + 1}));
  }
  Trace trace = job_of_all(8, operations);
  trace.is_captured = true;
  const auto buckets = [&](Bytes size) {
    const Step step = run(trace, {.what_if = {.bucket_size = size}});
    std::vector<std::pair<Bytes, long>> first_step;
    for (const StepCall& call : std::span(step.calls).first(step.calls.size() / 2))
      first_step.emplace_back(*call.call->size / MiB, std::lround(call.start / ms));
    return first_step;
  };
  using ::testing::Pair;
  EXPECT_THAT(buckets(GiB), ElementsAre(Pair(12, 6)));
  EXPECT_THAT(buckets(8 * MiB), ElementsAre(Pair(8, 4), Pair(4, 6)));
  EXPECT_THAT(buckets(2 * MiB),
              ElementsAre(Pair(2, 2), Pair(2, 2), Pair(2, 3), Pair(2, 4), Pair(2, 5), Pair(2, 6)));
  EXPECT_NEAR(total(trace, {.bucket_size = GiB}),
              2 * (7e-3 + seconds_of(system, {Collective::all_reduce, 12 * MiB})), nanosecond);
  EXPECT_THAT([&] { buckets(8); }, RefusesWith("Raise --bucket-size"));
}

}  // namespace
}  // namespace collsim::workload_tests
