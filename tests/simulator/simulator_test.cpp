#include <cmath>

#include <rapidcheck.h>

#include "schedule/verifier.hpp"
#include "simulator/systems.hpp"
#include "system/split.hpp"

namespace collsim {
namespace {

using enum Collective;
using Groups = std::vector<std::vector<int>>;

/// Verifies the library's schedule, and returns the bytes that pass between its endpoints.
Bytes verified_bytes(const Simulator& simulator, const Call& call) {
  const TransferList transfers = expand(simulator.plan(call).schedule, call, simulator.ranks());
  verify(transfers, call, simulator.ranks());
  Bytes total = 0;
  for (TransferId id = 0; id < transfers.size(); ++id) {
    if (transfers[id].from != transfers[id].to) total += transfers[id].bytes;
  }
  return total;
}

System with_one_nic(int nodes, const std::string& algorithm) {
  System system = system_of("dgx-a100", nodes, 0, algorithm, "simple");
  set_hardware(system.topology, "nic.count", "1");
  set_hardware(system.topology, "nic.bandwidth", "100Gb/s");
  return system;
}

double bus_GBps(const System& system) {
  const Simulator simulator = simulator_of(system);
  const Prediction prediction = simulator.predict(Call{all_reduce, GiB}, ideal_profile());
  EXPECT_THAT(prediction.bottleneck, ::testing::StartsWith("nic:"));
  return bus_bandwidth(all_reduce, simulator.ranks(), GiB, prediction.time).GBps();
}

TEST(Cases, ATreesBusBandwidthCanExceedTheNicButARingsCannot) {
  const auto just_under = [](double bound) {
    return ::testing::AllOf(::testing::Le(bound), ::testing::Ge(0.95 * bound));
  };
  EXPECT_THAT(bus_GBps(with_one_nic(2, "ring")), just_under(12.5));
  // Between two nodes a tree sends the buffer once each way, and among many twice.
  EXPECT_THAT(bus_GBps(with_one_nic(2, "tree")), just_under(12.5 * 2 * 15 / 16));
  EXPECT_THAT(bus_GBps(with_one_nic(8, "tree")), just_under(12.5 * 63 / 64));
}

TEST(Cases, AGibibyteOverFourHundredGigabitsTakes21Milliseconds) {
  System system = system_of("dgx-h100", 2, 1);
  set_hardware(system.topology, "nic.count", "1");
  EXPECT_NEAR(seconds_of(system, {send, GiB}, ideal_profile()), 21.475e-3, 0.01e-3);
}

TEST(Cases, TreesOnAnyNumberOfNodesEndWithTheRightData) {
  for (const int nodes : {3, 5, 6, 7}) {
    const Simulator simulator = simulator_of(system_of("dgx-a100", nodes, 0, "tree"));
    for (const Bytes size : {Bytes{12}, MiB + 4}) {
      EXPECT_EQ(verified_bytes(simulator, {all_reduce, size}), 2 * (8 * nodes - 1) * size);
      EXPECT_GT(seconds_of(simulator, {all_reduce, size}), 0);
    }
  }
}

TEST(Cases, AnAllGatherOnSevenRanksRoundsUpToWholeElements) {
  const Simulator simulator = simulator_of(system_of("dgx-a100", 1, 7));
  EXPECT_EQ(verified_bytes(simulator, {all_gather, 7 * KiB}), 7 * 6 * KiB);
  EXPECT_EQ(verified_bytes(simulator, {all_gather, 8}), 7 * 6 * 4);
}

TEST(Cases, NoBytesMoveNothingAndFourCostLatency) {
  for (const Detail detail : {Detail::stream, Detail::chunk}) {
    System system = system_of("dgx-a100", 1, 0, "ring");
    system.detail = detail;
    const Simulator simulator = simulator_of(system);
    const Prediction empty = simulator.predict(Call{reduce_scatter, 0}, plain_profile());
    EXPECT_EQ(empty.device_time, empty.startup);
    EXPECT_EQ(empty.utilisation, 0);
    // 14 steps, each over two links of 0.1 us.
    EXPECT_NEAR(seconds_of(simulator, {all_reduce, 4}, ideal_profile()), 2.8e-6, 0.01e-6);
  }
}

/// A node whose GPUs have a link of each of `rates`, each to another switch, and a NIC.
std::string switched_node(int gpus, const std::vector<std::string>& rates) {
  std::string devices;
  std::string links;
  for (std::size_t i = 0; i < rates.size(); ++i) {
    devices += fmt::format(R"(, {{"name": "switch{}", "kind": "nvswitch"}})", i);
    links += fmt::format(
        R"(, {{"from": "gpu{{0..{}}}", "to": "switch{}", "kind": "nvlink", "bandwidth": "{}"}})",
        gpus - 1, i, rates[i]);
  }
  return fmt::format(
      R"({{"name": "of{0}",
           "devices": [{{"name": "gpu{{0..{0}}}", "kind": "gpu", "model": "sm90"}},
                       {{"name": "pcie", "kind": "pcie_switch"}},
                       {{"name": "nic", "kind": "nic", "bandwidth": "100Gb/s"}}{1}],
           "links": [{{"from": "gpu{{0..{0}}}", "to": "pcie", "kind": "pcie", "bandwidth": "63GB/s"}},
                     {{"from": "nic", "to": "pcie", "kind": "pcie", "bandwidth": "63GB/s"}}{2}]}})",
      gpus - 1, devices, links);
}

TEST(Cases, OneSwitchAgreesWithFourThatAddUpToIt) {
  const auto seconds_with = [](const std::vector<std::string>& rates) {
    return seconds_of(System{.topology = topology_of(switched_node(8, rates)),
                             .library = {"nccl", "ring", "simple"}},
                      {all_reduce, 8 * GiB}, ideal_profile());
  };
  const double bound = 2 * 7 * GiB / 450e9;
  EXPECT_NEAR(seconds_with({"3600Gb/s"}), bound, 0.005 * bound);
  EXPECT_NEAR(seconds_with({"1000Gb/s", "800Gb/s", "800Gb/s", "1000Gb/s"}), bound, 0.005 * bound);
}

TEST(Cases, ANodeOfFourGpusWorksWithANodeOfSix) {
  System system{
      .topology = topology_of(switched_node(4, {"450GB/s"}) + "," + switched_node(6, {"450GB/s"})),
      .library = {.protocol = "simple"}};
  const Bytes piece = 64 * MiB;
  struct Case {
    const char* algorithm;
    Collective collective;
    int pieces_on_nic;
    int pieces_moved;
  };
  for (const Case& c : {Case{"ring", all_reduce, 18, 180}, Case{"tree", all_reduce, 10, 180},
                        Case{"direct", alltoall, 4 * 6, 90}}) {
    system.library.algorithm = c.algorithm;
    const Simulator simulator = simulator_of(system);
    EXPECT_EQ(verified_bytes(simulator, {c.collective, 10 * KiB}), c.pieces_moved * KiB);
    const double bound = c.pieces_on_nic * piece / 12.5e9;
    EXPECT_NEAR(seconds_of(simulator, {c.collective, 10 * piece}, ideal_profile()), 1.01 * bound,
                0.01 * bound)
        << c.algorithm;
  }
}

TEST(Cases, TheSameQuestionGetsTheSameAnswer) {
  for (const Detail detail : {Detail::stream, Detail::chunk}) {
    System system = system_of("aws-p4d", 3, 5);
    system.detail = detail;
    const Simulator used = simulator_of(system);
    for (const Collective collective : {all_reduce, broadcast, alltoall}) {
      const Prediction first = used.predict(Call{collective, 3 * MiB});
      const Prediction second = simulator_of(system).predict(Call{collective, 3 * MiB});
      EXPECT_EQ(first.time, second.time);
      EXPECT_EQ(first.busiest_resource, second.busiest_resource);
    }
  }
}

TEST(Scale, OneSlowNicAmongThousandsSetsThePace) {
  System system = system_of("dgx-h100", 256, 0, "ring", "simple");
  system.degradations = {{"nic:201:3", 0.1}};
  const Prediction prediction =
      simulator_of(system).predict(Call{all_gather, 64 * GiB}, ideal_profile());
  // An eighth of the traffic, at 5 GB/s.
  EXPECT_NEAR(prediction.time.count() / (8 * GiB / 5e9), 1, 0.01);
  EXPECT_EQ(prediction.bottleneck, "nic:201:3");
}

TEST(Split, RulesColourTheRanks) {
  const std::vector nodes{0, 0, 0, 1, 1};
  EXPECT_EQ(split_ranks(nodes, ""), (Groups{{0, 1, 2, 3, 4}}));
  EXPECT_EQ(split_ranks(nodes, "node"), (Groups{{0, 1, 2}, {3, 4}}));
  EXPECT_EQ(split_ranks(nodes, " Rail "), (Groups{{0, 3}, {1, 4}, {2}}));
  EXPECT_EQ(split_ranks(nodes, "MOD 2"), (Groups{{0, 2, 4}, {1, 3}}));
  EXPECT_EQ(split_ranks(nodes, "/2"), (Groups{{0, 1}, {2, 3}, {4}}));
  EXPECT_EQ(split_ranks(nodes, "AND 0x2"), (Groups{{0, 1, 4}, {2, 3}}));
  EXPECT_EQ(split_ranks(nodes, "|0b101"), (Groups{{0, 1, 4}, {2, 3}}));
  for (const char* rule : {"MOD 0", "DIV", "AND -1", "MOD 2x", "racks"}) {
    EXPECT_THAT([&] { split_ranks(nodes, rule); }, RefusesWith(rule, "no way to split"));
  }
}

TEST(Split, GroupsOnTheirOwnNodesDoNotMeet) {
  System split = system_of("dgx-a100", 3);
  split.split = "node";
  const Call call{all_reduce, 64 * MiB};
  EXPECT_EQ(seconds_of(split, call), seconds_of(system_of("dgx-a100", 1), call));
}

TEST(Split, GroupsShareANic) {
  for (const Detail detail : {Detail::stream, Detail::chunk}) {
    System system = with_one_nic(2, "ring");
    system.split = "rail";
    system.detail = detail;
    // Each of eight pairs sends its buffer once.
    EXPECT_NEAR(seconds_of(system, {all_reduce, 256 * MiB}, ideal_profile()) / (2 * GiB / 12.5e9),
                1.02, 0.02);
  }
}

TEST(Split, TheSlowestGroupGivesTheTime) {
  System system = system_of("dgx-h100", 2, 0, "ring", "simple");
  system.split = "rail";
  system.degradations = {{"nic:1:6", 0.1}};
  const Prediction prediction =
      simulator_of(system).predict(Call{all_reduce, GiB}, ideal_profile());
  EXPECT_NEAR(prediction.time.count() / (GiB / 5e9), 1.01, 0.01);
  EXPECT_EQ(prediction.bottleneck, "nic:1:6");
}

TEST(Split, AGroupOfOneRankIsDoneAtOnce) {
  System system = system_of("dgx-a100", 1, 5);
  system.split = "DIV 4";
  const Call call{all_gather, MiB};
  EXPECT_EQ(seconds_of(system, call), seconds_of(system_of("dgx-a100", 1, 4), call));
}

int any_from(int least, int most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

/// Up to 33 ranks of a preset, and a call of up to 2^bits bytes, evenly over its magnitude.
struct AnyJob {
  System system;
  Call call;
  int ranks;

  explicit AnyJob(int bits) {
    const std::string preset = *rc::gen::element<std::string>(
        "dgx-1v", "aws-p3dn", "dgx-a100", "aws-p4d", "dgx-h100", "gh200-quad", "pcie-gen5");
    const int gpus = any_from(1, load_preset(preset).node_types.front().gpu_count());
    system = system_of(preset, any_from(1, 33 / gpus), gpus);
    ranks = gpus * system.topology.node_count();
    call = {.collective = *rc::gen::element(all_reduce, all_gather, reduce_scatter, broadcast,
                                            reduce, alltoall, sendrecv, gather, scatter),
            .size = (Bytes{any_from(0, 1 << 20)} << any_from(0, bits)) >> 20,
            .root = any_from(0, ranks - 1)};
    RC_LOG() << fmt::format("{} on {} ranks of {}, {} in a node: {} bytes, root {}\n",
                            name_of(call.collective), ranks, preset, gpus, call.size, call.root);
  }
};

TEST(Properties, TheDataIsRightAndBytesAreConserved) {
  EXPECT_TRUE(rc::check([] {
    const AnyJob job(21);
    const Simulator simulator = simulator_of(job.system);
    RC_PRE(job.ranks > 1);
    const Bytes n = job.ranks;
    const Bytes whole = job.call.buffer(job.ranks);
    Bytes needed = (n - 1) * whole;
    if (job.call.collective == all_reduce) needed *= 2;
    if (job.call.collective == gather || job.call.collective == scatter) needed /= n;
    if (job.call.collective == sendrecv) needed = n * whole;
    const Bytes moved = verified_bytes(simulator, job.call);
    // A reducing switch is one more endpoint for the bytes to pass.
    if (simulator.plan(job.call).algorithm.starts_with("nvls")) {
      RC_ASSERT(moved > needed);
    } else {
      RC_ASSERT(moved == needed);
    }
  }));
}

/// What the first GPU's links, and the first node's NICs, need for the bytes that must cross them.
double bandwidth_bound(const AnyJob& job) {
  const NodeType& node = job.system.topology.node_types.front();
  double gpu_rate = 0;
  for (const Link& link : node.links) {
    const int gpu = node.devices_of(DeviceKind::gpu).front();
    if (link.from == gpu || link.to == gpu)
      gpu_rate += link.count * link.bandwidth.bytes_per_second;
  }
  double nic_rate = 0;
  for (const int nic : node.devices_of(DeviceKind::nic)) {
    nic_rate += node.devices[nic].port.count * node.devices[nic].port.bandwidth.bytes_per_second;
  }
  const auto bytes_past = [&](int inside) {
    const double outside = 1 - 1.0 * inside / job.ranks;
    return (has_pieces(job.call.collective) ? outside : std::ceil(outside)) * job.call.size;
  };
  return std::max(bytes_past(1) / gpu_rate, bytes_past(job.system.gpus_per_node) / nic_rate);
}

TEST(Properties, NoLinkIsOverCapacityAndNothingBeatsTheBandwidthBound) {
  EXPECT_TRUE(rc::check([] {
    AnyJob job(36);
    if (job.call.size <= MiB && *rc::gen::arbitrary<bool>()) job.system.detail = Detail::chunk;
    const Simulator simulator = simulator_of(job.system);
    const Prediction ideal = simulator.predict(job.call, ideal_profile());
    RC_ASSERT(ideal.utilisation <= 1 + 1e-6);
    RC_ASSERT(ideal.time.count() >= bandwidth_bound(job));
    RC_ASSERT(seconds_of(simulator, job.call) >= ideal.time.count());
  }));
}

TEST(Properties, TimeDoesNotJumpWhereThirtyTwoBitsRunOut) {
  EXPECT_TRUE(rc::check([] {
    AnyJob job(0);
    // A library may change its mind at any size; the simulation of one choice must not.
    job.system.library.protocol = "simple";
    const Simulator simulator = simulator_of(job.system);
    // The boundary may lie at the buffer's size or at a piece's.
    const Bytes boundary = *rc::gen::element(2 * GiB, 4 * GiB) * *rc::gen::element(1, job.ranks);
    job.call.size = boundary - 4 * KiB;
    const Prediction below = simulator.predict(job.call, plain_profile());
    job.call.size = boundary + 4 * KiB;
    const Prediction above = simulator.predict(job.call, plain_profile());
    RC_PRE(below.algorithm == above.algorithm);
    RC_ASSERT(std::abs(above.time / below.time - 1) < 0.03);
  }));
}

}  // namespace
}  // namespace collsim
