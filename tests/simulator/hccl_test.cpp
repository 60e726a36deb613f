#include "collsim/topology/load.hpp"
#include "collsim/topology/overrides.hpp"
#include "simulator/library_support.hpp"

namespace collsim {
namespace {

using enum Collective;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr double hccs = 28e9 * 0.682;
constexpr double roce = 25e9 * 0.972;
constexpr double local = 330e9;

System ascend(int servers = 1, int npus = 8, LibraryOptions options = {}) {
  static const Topology preset = load_preset("ascend-910b");
  System system{.topology = preset, .gpus_per_node = npus, .library = std::move(options)};
  set_node_count(system.topology, servers);
  return system;
}

LibraryOptions with(const std::string& variable, const std::string& value) {
  return {.settings = {{variable, value}}};
}

double seconds(const System& system, Collective collective, Bytes size) {
  return predict_on(system, collective, size).time.count();
}

std::string pick(const System& system, Collective collective, Bytes size) {
  return predict_on(system, collective, size).algorithm;
}

/// The sizes of what rank 0 sends to others.
std::vector<Bytes> packets(const System& system, const Call& call) {
  Warnings warnings;
  const Simulator simulator(system, warnings);
  const TransferList list = expand(simulator.plan(call).schedule, call, simulator.ranks());
  std::vector<Bytes> sizes;
  for (TransferId id = 0; id < list.size(); ++id) {
    const Transfer& transfer = list[id];
    if (transfer.primitive.mechanism == Mechanism::dma && transfer.from == 0 && transfer.to != 0) {
      sizes.push_back(transfer.bytes);
    }
  }
  return sizes;
}

/// Ranks are dealt out of order, so that no server's ranks are neighbours.
void expect_verifies(const std::vector<int>& npus_in_each) {
  const Cluster cluster(ascend(static_cast<int>(npus_in_each.size())).topology);
  std::vector<int> npus;
  for (int npu = 0; npu < 8; ++npu) {
    for (int server = 0; server < std::ssize(npus_in_each); ++server) {
      if (npu < npus_in_each[server]) npus.push_back(8 * server + npu);
    }
  }
  const Communicator communicator(cluster, npus);
  const int ranks = communicator.ranks();
  Warnings warnings;
  const auto planner = make_planner(
      communicator, {.library = "hccl", .settings = {{"HCCL_BUFFSIZE", "1"}}}, warnings);
  for (const Collective collective : every_collective) {
    expect_all_ways_verify(*planner, {collective, 4, DataType::float32, ranks - 1}, ranks);
    // Past the buffer: on few ranks for every algorithm, and on more for all but mesh and pipeline.
    const Bytes size = (ranks <= 6 ? ranks * MiB : MiB) + 1004;
    expect_all_ways_verify(*planner, {collective, size, DataType::float32, ranks / 2}, ranks);
  }
  expect_all_ways_verify(*planner, uneven_alltoall(ranks), ranks);
}

TEST(Hccl, EveryAlgorithmVerifiesOnOneServer) {
  for (int npus = 1; npus <= 8; ++npus) expect_verifies({npus});
}

TEST(Hccl, EveryAlgorithmVerifiesBetweenServers) {
  for (const int servers : {2, 3, 4, 5, 6, 7, 8, 13}) expect_verifies(std::vector(servers, 1));
  for (const auto& [servers, npus] : {std::pair{2, 2}, {3, 2}, {2, 8}, {5, 3}, {11, 3}}) {
    expect_verifies(std::vector(servers, npus));
  }
  expect_verifies({3, 1, 2});
}

TEST(Hccl, MovesThePacketsOfTheProfiledTrainingStep) {
  const std::vector<Bytes> scattered = packets(ascend(), {reduce_scatter, 15'284'318'208});
  EXPECT_EQ(scattered.size(), 70);
  EXPECT_EQ(std::ranges::count(scattered, 209'715'200), 63);
  EXPECT_EQ(std::ranges::count(scattered, 23'102'976), 7);
  const std::vector<Bytes> gathered = packets(ascend(), {all_gather, 7'642'159'104});
  EXPECT_EQ(gathered.size(), 35);
  EXPECT_EQ(std::ranges::count(gathered, 209'698'816), 28);
  EXPECT_EQ(std::ranges::count(gathered, 116'474'624), 7);
}

TEST(Hccl, TakesTheTimesOfTheProfiledTrainingStep) {
  for (const Profile* profile : {&prior_profile(), &shipped_profile()}) {
    EXPECT_THAT(predict_on(ascend(), reduce_scatter, 15'284'318'208, *profile).time.count(),
                WithinShare(111e-3, 0.08));
    EXPECT_THAT(predict_on(ascend(), all_gather, 7'642'159'104, *profile).time.count(),
                WithinShare(50.6e-3, 0.08));
  }
}

/// Ascend/msinsight's profile of two pipeline stages on four NPUs, as the last rank to arrive saw
/// it.
TEST(Hccl, FollowsAProfileWithASmallerBuffer) {
  const System pair = ascend(1, 2, with("HCCL_BUFFSIZE", "120"));
  EXPECT_THAT(packets(pair, {all_gather, 311'164'928}), ElementsAre(125'812'736, 29'769'728));
  EXPECT_THAT(packets(pair, {all_reduce, 622'329'856}),
              ElementsAre(120 * MiB, 120 * MiB, 120 * MiB, 120 * MiB, 59'506'688, 59'506'688));
  EXPECT_THAT(seconds(pair, reduce_scatter, 880'932'864), WithinShare(26.31e-3, 0.03));
  EXPECT_THAT(seconds(pair, all_gather, 440'466'432), WithinShare(12.02e-3, 0.03));
  EXPECT_THAT(seconds(pair, all_reduce, 622'329'856), WithinShare(34.56e-3, 0.03));
  EXPECT_THAT(seconds(pair, all_reduce, 4), WithinShare(16.4e-6, 0.05));
}

TEST(Hccl, AMeshTakesOneLinksTimeAndItsExposedCopies) {
  constexpr double share = GiB;
  EXPECT_THAT(seconds(ascend(), reduce_scatter, 8 * GiB),
              WithinShare(share / hccs + 2 * share / local, 0.002));
  EXPECT_THAT(seconds(ascend(), all_gather, 8 * GiB),
              WithinShare(share / hccs + share / local, 0.002));
  EXPECT_THAT(seconds(ascend(1, 2), all_reduce, 2 * GiB),
              WithinShare(2 * share / hccs + 2 * share / local, 0.002));
  EXPECT_THAT(seconds(ascend(2, 1), send, GiB), WithinShare(share / roce + share / local, 0.005));
}

TEST(Hccl, WithoutThePipelineTheLevelsAddUp) {
  constexpr double size = 8 * GiB;
  const double levels = 2 * size / 8 / hccs + 2 * size / local;
  const double rails = 2 * size / 8 / roce;
  for (const char* algorithm : {"ring", "nhr", "halving_doubling"}) {
    EXPECT_THAT(seconds(ascend(4, 8, {.algorithm = algorithm}), all_reduce, 8 * GiB),
                WithinShare(levels + rails * 3 / 4, 0.015));
  }
  EXPECT_THAT(seconds(ascend(5, 8, {.algorithm = "nhr"}), all_reduce, 8 * GiB),
              WithinShare(levels + rails * 4 / 5, 0.015));
  // A fifth server folds into another, and gets the whole result back.
  EXPECT_THAT(seconds(ascend(5, 8, {.algorithm = "H-D_R"}), all_reduce, 8 * GiB),
              WithinShare(levels + rails * (3.0 / 4 + 1), 0.015));
}

TEST(Hccl, ThePipelineHidesTheFasterLevel) {
  constexpr double share = GiB;
  System system = ascend(4);
  EXPECT_THAT(seconds(system, all_gather, 32 * GiB),
              WithinShare(4 * share / hccs + share / local, 0.002));
  system.degradations = {{"nic:2:5", 0.5}};
  const Prediction slowed = predict_on(system, all_gather, 32 * GiB);
  EXPECT_THAT(slowed.time.count(),
              WithinShare(3 * share / (roce / 2) + share / hccs + share / local, 0.002));
  EXPECT_EQ(slowed.bottleneck, "nic:2:5");
}

TEST(Hccl, SmallCallsPayForEachStep) {
  const auto tiny = [](const char* algorithm) {
    return seconds(ascend(16, 1, {.algorithm = algorithm}), all_gather, 64);
  };
  EXPECT_THAT(tiny("ring") - tiny("nhr"), WithinShare((15 - 4) * 9.5e-6, 0.01));
}

TEST(Hccl, GroupsThatShareAnUplinkShareItsRate) {
  System system = ascend(4, 1);
  system.split = "MOD 2";
  system.topology.fabric = {.nodes_per_group = 2, .oversubscription = 4};
  constexpr double share = GiB;
  EXPECT_THAT(seconds(system, all_gather, 2 * GiB),
              WithinShare(share / (roce / 4) + 3 * share / local, 0.002));
}

TEST(Hccl, StreamDetailAgreesWithChunkDetail) {
  for (const Collective collective : every_collective) {
    for (const Bytes size : {4 * KiB, 500 * MiB}) {
      expect_details_agree(ascend(1, 4), {collective, size}, 0.03);
      expect_details_agree(ascend(3, 2), {collective, size, DataType::float32, 3}, 0.05);
    }
  }
}

TEST(Hccl, SimulatesAThousandNpusAtAnySize) {
  constexpr double share = GiB;
  EXPECT_THAT(seconds(ascend(128), all_reduce, 1024 * GiB),
              WithinShare(2 * 128 * share / hccs + 2 * share / local, 0.002));
}

TEST(Hccl, ChoosesByItsRules) {
  EXPECT_EQ(pick(ascend(), all_reduce, 256 * KiB), "reduce_broadcast");
  EXPECT_EQ(pick(ascend(), all_reduce, 256 * KiB + 4), "mesh");
  EXPECT_EQ(pick(ascend(2), all_reduce, 16 * MiB), "pipeline");
  EXPECT_EQ(pick(ascend(2), all_reduce, 16 * MiB - 4), "ring");
  EXPECT_EQ(pick(ascend(2), all_gather, 512 * KiB), "pipeline");
  EXPECT_EQ(pick(ascend(3), reduce_scatter, 512 * KiB), "ring");
  EXPECT_EQ(pick(ascend(4, 1), all_gather, GiB), "nhr");
  EXPECT_EQ(pick(ascend(3), broadcast, MiB), "halving_doubling");
  EXPECT_EQ(pick(ascend(7, 2), reduce, MiB), "ring");
  EXPECT_EQ(pick(ascend(9, 2), reduce, MiB), "halving_doubling");
  EXPECT_EQ(pick(ascend(2), alltoall, MiB), "pairwise");
  EXPECT_THAT(predict_on(ascend(5), all_reduce, MiB).reason,
              HasSubstr("NHR takes 3 steps to the ring's 4"));
}

TEST(Hccl, ObeysHcclAlgo) {
  EXPECT_EQ(pick(ascend(2, 8, with("HCCL_ALGO", "level0:NA;level1:H-D_R")), all_reduce, GiB),
            "halving_doubling");
  const LibraryOptions one = with("HCCL_ALGO", "allgather=level0:NA;level1:NHR/reduce=level1:ring");
  EXPECT_EQ(pick(ascend(2, 8, one), all_gather, GiB), "nhr");
  EXPECT_EQ(pick(ascend(2, 8, one), reduce, GiB), "ring");
  EXPECT_EQ(pick(ascend(2, 8, one), all_reduce, GiB), "pipeline");
  EXPECT_THAT(predict_on(ascend(1, 8, one), all_gather, GiB).reason,
              HasSubstr("only between servers"));
}

TEST(Hccl, RefusesWhatItCannotRun) {
  const auto run = [](const System& system, Collective collective = all_reduce) {
    return [=] { predict_on(system, collective, GiB); };
  };
  EXPECT_THAT(run(ascend(1, 8, {.algorithm = "ring"})), RefusesWith("1 server", "only mesh"));
  EXPECT_THAT(run(ascend(2, 1, {.algorithm = "pipeline"})), RefusesWith("2 servers of 1 rank"));
  EXPECT_THAT(run(ascend(2, 8, with("HCCL_ALGO", "level1:ring")), broadcast),
              RefusesWith("halving_doubling, nhr", "HCCL_ALGO"));
  EXPECT_THAT(run(ascend(2, 8, with("HCCL_ALGO", "level1:AHC"))), RefusesWith("not modelled"));
  EXPECT_THAT(run(ascend(2, 8, with("HCCL_ALGO", "ring"))), RefusesWith("names no level"));
  EXPECT_THAT(run(ascend(1, 8, with("HCCL_BUFFSIZE", "200M"))), RefusesWith("in MiB"));
  EXPECT_THAT(run(ascend(1, 8, {.protocol = "ll"})), RefusesWith("--protocol"));
  EXPECT_THAT(run(ascend(1, 8, {.channels = 4})), RefusesWith("--channels"));
  EXPECT_THAT(run({.topology = load_preset("dgx-a100"), .library = {"hccl"}}),
              RefusesWith("only on Ascend"));
}

TEST(Hccl, RefusesSettingsThatAreNotModelled) {
  EXPECT_THAT([&] { warnings_of(ascend(1, 8, with("HCCL_OP_EXPANSION_MODE", "AIV"))); },
              RefusesWith("HCCL_OP_EXPANSION_MODE", "not modelled"));
  EXPECT_THAT(warnings_of(ascend(1, 8, with("HCCL_CONNECT_TIMEOUT", "600"))), ElementsAre());
}

}  // namespace
}  // namespace collsim
