#include "collsim/topology/topology_json.hpp"

#include "collsim/topology/cluster.hpp"
#include "collsim/topology/dot.hpp"
#include "collsim/topology/load.hpp"
#include "support.hpp"

namespace collsim {
namespace {

using ::testing::HasSubstr;

Topology version1() {
  Warnings warnings;
  return load_topology(source_path("tests/topology/version1.json"), warnings);
}

/// Two GPUs on line 2, more devices on line 3, and the links on line 4.
Topology two_gpus(std::string_view devices, std::string_view links) {
  return read_topology_json({"my.json", fmt::format(
                                            R"({{"format": "collsim-topology", "version": 1,
    "nodes": [{{"devices": [{{"name": "gpu{{0..1}}", "kind": "gpu"}}
    {}],
    "links": [{}]}}]}})",
                                            devices, links)});
}

TEST(TopologyJson, Version1KeepsItsMeaning) {
  const Topology topology = version1();
  EXPECT_EQ(topology.library, "nccl@2.27");
  EXPECT_EQ(topology.fabric, (Fabric{16, 2, microseconds(1), true}));

  const NodeType& switched = topology.node_types.at(0);
  EXPECT_EQ(switched.nvlink_domain_nodes, 2);
  EXPECT_EQ(switched.devices.back().port,
            (Port{Rate::from_GBps(12.5), 4, false, microseconds(75), 2}));
  EXPECT_EQ(switched.links.front().count, 18);
  EXPECT_DOUBLE_EQ(in_microseconds(switched.links.front().latency), 0.25);
  const NodeGraph graph(switched);
  std::vector<int> sockets;
  for (const int gpu : graph.gpus()) sockets.push_back(graph.number_of(graph.cpu_of(gpu)));
  EXPECT_THAT(sockets, ::testing::ElementsAre(0, 0, 1, 1));

  const NodeType& meshed = topology.node_types.at(1);
  EXPECT_EQ(meshed.links.size(), 15 + 6);
  EXPECT_EQ(meshed.devices.back().model, "infiniband");
  EXPECT_EQ(meshed.devices.back().port, Port{Rate::from_GBps(25)});
}

TEST(TopologyJson, NodesMayDifferInSize) {
  const Cluster cluster(version1());
  EXPECT_EQ(cluster.node_count(), 2);
  EXPECT_EQ(cluster.gpu_count(), 4 + 6);
  EXPECT_EQ(cluster.topology().nic_count(), 4 + 6);
  EXPECT_EQ(cluster.domain_of(3), 0);
  EXPECT_EQ(cluster.domain_of(4), 1);
  EXPECT_EQ(cluster.domain_of(9), 1);
}

TEST(TopologyJson, AnExportReadsBackToTheSameText) {
  const std::string text = write_topology_json(version1());
  const Topology again = read_topology_json({"export.json", text});
  EXPECT_EQ(write_topology_json(again), text);
  EXPECT_EQ(again.fabric, version1().fabric);
  EXPECT_EQ(Cluster(again).capacities(), Cluster(version1()).capacities());
}

TEST(TopologyJson, FourUnevenSwitchesEqualOneOfTheirSum) {
  const Topology four = two_gpus(R"(, {"name": "s{0..3}", "kind": "nvswitch"})", R"(
      {"from": "gpu0", "to": "s{0,3}", "kind": "nvlink", "bandwidth": "1000Gb/s"},
      {"from": "gpu1", "to": "s{0,3}", "kind": "nvlink", "bandwidth": "1000Gb/s"},
      {"from": "gpu0", "to": "s{1,2}", "kind": "nvlink", "bandwidth": "800Gb/s"},
      {"from": "gpu1", "to": "s{1,2}", "kind": "nvlink", "bandwidth": "800Gb/s"})");
  const Topology one =
      two_gpus(R"(, {"name": "s", "kind": "nvswitch"})",
               R"({"from": "gpu{0..1}", "to": "s", "kind": "nvlink", "bandwidth": "3600Gb/s"})");
  EXPECT_EQ(Cluster(four).capacities(), Cluster(one).capacities());
  EXPECT_EQ(NodeGraph(four.node_types.front()).reach(0, 1).width.GBps(), 450);
}

TEST(TopologyJson, ADisconnectedGraphIsRefused) {
  EXPECT_THAT([] { two_gpus("", ""); }, RefusesWith("my.json:2:", "disconnected", "'gpu1'"));
}

TEST(TopologyJson, ABadDeviceIsLocated) {
  for (const auto& [device, complaint] : std::map<std::string, std::string>{
           {R"({"name": "gpu1", "kind": "gpu"})", "a second device"},
           {R"({"name": "x", "kind": "nvswich"})", "Did you mean 'nvswitch'?"},
           {R"({"name": "x{0..3", "kind": "gpu"})", "broken range"},
           {R"({"name": "x{3..0}", "kind": "gpu"})", "a range's end"},
           {R"({"name": "x{0..99999}", "kind": "gpu"})", "limit of 2048"},
           {R"({"name": "x", "kind": "nic", "bandwidth": 400})", "needs a unit"}}) {
    const std::string entry = ", " + device;
    EXPECT_THAT([&] { two_gpus(entry, ""); }, RefusesWith("my.json:3:", complaint));
  }
}

TEST(TopologyJson, ABadLinkIsLocated) {
  for (const auto& [ends, complaint] : std::map<std::string, std::string>{
           {R"("from": "gpu0", "to": "gpu2")", "unknown device 'gpu2'"},
           {R"("from": "gpu0", "to": "gpu0")", "to itself"},
           {R"("from": "gpu{0,0,0}", "to": "gpu{1,1}")", "cannot share 3 devices"},
           {R"("from": "gpu0", "mesh": "gpu{0..1}")", R"("mesh" or "from")"},
           {R"("mesh": "gpu{0..1}", "cuont": 2)", "Did you mean 'count'?"}}) {
    const std::string link = R"({"kind": "nvlink", "bandwidth": "25GB/s", )" + ends + "}";
    EXPECT_THAT([&] { two_gpus("", link); }, RefusesWith("my.json:4:", complaint));
  }
}

TEST(TopologyJson, OtherTextIsRefused) {
  const auto read = [] {
    Warnings warnings;
    read_topology({"notes.txt", "eight GPUs"}, warnings);
  };
  EXPECT_THAT(read, RefusesWith("notes.txt: not a topology"));
}

TEST(TopologyDocs, ShowAValidExampleAndEveryPreset) {
  const std::string page = read_text_file(source_path("docs/topology.md")).text;
  const auto start = page.find('{', page.find("```json"));
  const std::string example = page.substr(start, page.find("```", start) - start);
  EXPECT_EQ(read_topology_json({"example", example}).gpu_count(), 64);
  for (const std::string_view name : preset_names()) {
    EXPECT_THAT(page, HasSubstr(fmt::format("| `{}` |", name)));
  }
}

TEST(Dot, DrawsEachKindOfNodeWithItsLinkTotals) {
  const std::string dot = write_topology_dot(version1());
  EXPECT_THAT(dot, HasSubstr(R"(label="1 x meshed")"));
  EXPECT_THAT(dot, HasSubstr(R"(n0_0 -- n0_6 [label="nvlink 450 GB/s"])"));
  EXPECT_THAT(dot, HasSubstr(R"(n0_7 -- fabric [label="50 GB/s"])"));
}

}  // namespace
}  // namespace collsim
