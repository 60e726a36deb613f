#include "collsim/topology/cluster.hpp"

#include <cmath>

#include "collsim/topology/load.hpp"
#include "collsim/topology/overrides.hpp"
#include "collsim/topology/topology_json.hpp"
#include "support.hpp"

namespace collsim {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

Topology nodes_of(std::string_view preset, int nodes) {
  Topology topology = load_preset(preset);
  set_node_count(topology, nodes);
  return topology;
}

Topology changed(std::string_view preset, std::string_view key, std::string_view value) {
  Topology topology = load_preset(preset);
  set_hardware(topology, key, value);
  return topology;
}

std::vector<std::string> nic_names(const Topology& topology) {
  const NodeType& type = topology.node_types.front();
  std::vector<std::string> names;
  for (const int nic : type.devices_of(DeviceKind::nic)) names.push_back(type.devices[nic].name);
  return names;
}

/// The name and new rate in GB/s of each link that changes, on two nodes.
std::multimap<std::string, double> halved(std::string_view preset, std::string_view link) {
  Cluster cluster(nodes_of(preset, 2));
  const std::vector<double> before = cluster.capacities();
  cluster.degrade(link, 0.5);
  std::multimap<std::string, double> changes;
  for (LinkId id = 0; id < std::ssize(before); ++id) {
    const double after = cluster.capacities()[id];
    if (after != before[id]) changes.emplace(cluster.name_of(id), after / 1e9);
  }
  return changes;
}

TEST(Cluster, CopiesOfANodeShareOneGraph) {
  const Cluster cluster(nodes_of("dgx-h100", 12'500));
  EXPECT_EQ(cluster.gpu_count(), 100'000);
  EXPECT_EQ(cluster.domain_of(99'999), 12'499);
  EXPECT_EQ(cluster.domains().front().graph, cluster.domains().back().graph);
  EXPECT_EQ(cluster.domains()[31].leaf_group, 0);
  EXPECT_EQ(cluster.domains()[32].leaf_group, 1);
  EXPECT_THAT([] { Cluster(nodes_of("dgx-h100", 1'000'000)); }, RefusesWith("limit of 4194304"));
}

TEST(Cluster, ARackIsOneNvlinkDomain) {
  const Cluster cluster(nodes_of("gb200-nvl72", 18));
  ASSERT_EQ(cluster.domains().size(), 1);
  const NodeGraph& graph = *cluster.domains().front().graph;
  ASSERT_EQ(graph.gpus().size(), 72);
  const Reach reach = graph.reach(graph.gpus().front(), graph.gpus().back());
  EXPECT_EQ(reach.type, PathType::nvl);
  EXPECT_EQ(reach.width.GBps(), 900);
  EXPECT_EQ(graph.node_of(graph.gpus().back()), 17);
}

TEST(Cluster, AJobTakesEqualSharesOfItsNvlinkDomains) {
  const Cluster cluster(nodes_of("gb200-nvl72", 37));
  std::vector<int> sizes;
  for (const Domain& domain : cluster.domains()) sizes.push_back(domain.graph->nodes());
  EXPECT_THAT(sizes, ElementsAre(13, 12, 12));
}

TEST(Cluster, OversubscriptionRemovesUplinks) {
  Topology topology = nodes_of("dgx-h100", 40);
  const Cluster full(topology);
  EXPECT_EQ(full.capacities()[full.uplink(0, 7)], 32 * 50e9);
  set_hardware(topology, "fabric.oversubscription", "4:1");
  const Cluster thin(topology);
  EXPECT_EQ(thin.capacities()[thin.uplink(0, 7)], 8 * 50e9);
  EXPECT_EQ(thin.capacities()[thin.uplink(1, 7) + 1], 8 * 50e9);
  EXPECT_EQ(thin.name_of(thin.uplink(1, 7)), "uplinks of leaf 7 in group 1");
}

TEST(Degrade, LowersBothDirectionsOfOneLink) {
  EXPECT_THAT(halved("dgx-h100", "nic:1:3"), ElementsAre(Pair("nic:1:3", 25), Pair("nic:1:3", 25)));
  EXPECT_THAT(halved("dgx-h100", "pcie:0:2"),
              ElementsAre(Pair("pcie gpu2 to pcie2 on node 0", 31.5),
                          Pair("pcie pcie2 to gpu2 on node 0", 31.5)));
  EXPECT_THAT(halved("gb200-nvl72", "nvlink:1:0"),
              ElementsAre(Pair("nvlink gpu0 to nvswitch on node 1", 450),
                          Pair("nvlink nvswitch to gpu0 on node 1", 450)));
}

TEST(Degrade, OneSlowStripePacesItsWholeNic) {
  EXPECT_THAT(halved("aws-p5", "nic:0:5"), ElementsAre(Pair("nic:0:4", 25), Pair("nic:0:4", 25)));
}

TEST(Degrade, RefusesWhatIsNotThere) {
  Cluster cluster(nodes_of("dgx-h100", 2));
  EXPECT_THAT([&] { cluster.degrade("nic:2:0", 0.5); }, RefusesWith("node", "0 to 1"));
  EXPECT_THAT([&] { cluster.degrade("nic:0:8", 0.5); }, RefusesWith("index", "0 to 7"));
  EXPECT_THAT([&] { cluster.degrade("nic:0", 0.5); }, RefusesWith("nic:NODE:INDEX"));
  EXPECT_THAT([&] { cluster.degrade("hccs:0:0", 0.5); }, RefusesWith("names no link"));
  for (const double fraction : {0.0, 1.5, std::nan("")}) {
    EXPECT_THAT([&] { cluster.degrade("nic:0:0", fraction); }, RefusesWith("Give a fraction"));
  }
}

TEST(Overrides, FewerNicsStayEvenlySpaced) {
  EXPECT_THAT(nic_names(changed("dgx-h100", "nic.count", "2")), ElementsAre("nic0", "nic4"));
  EXPECT_THAT(nic_names(changed("aws-p5", "nic.count", "2")), ElementsAre("nic0", "nic4"));
}

TEST(Overrides, AnyNicCountGivesAValidTopology) {
  for (const std::string_view preset : preset_names()) {
    Topology topology = load_preset(preset);
    for (const int count : {16, 40, 3, 1}) {
      set_hardware(topology, "nic.count", std::to_string(count));
      EXPECT_EQ(topology.nic_count(), count) << preset;
      EXPECT_NO_THROW(read_topology_json({"export", write_topology_json(topology)})) << preset;
    }
  }
}

TEST(Overrides, ARateIsThatOfOneLinkOrDevice) {
  const NodeGraph switched(changed("dgx-h100", "nvlink.bandwidth", "10GB/s").node_types.front());
  EXPECT_EQ(switched.reach(switched.gpus()[0], switched.gpus()[1]).width.GBps(), 180);
  const NodeGraph striped(changed("aws-p5", "nic.bandwidth", "200Gb/s").node_types.front());
  EXPECT_EQ(striped.edges()[striped.port_of(striped.nics()[0])].bandwidth.GBps(), 100);
}

TEST(Overrides, AGpuModelChangesEveryGpu) {
  const NodeType type = changed("dgx-h100", "gpu.model", "SM100").node_types.front();
  for (const int gpu : type.devices_of(DeviceKind::gpu))
    EXPECT_EQ(compute_capability(type.devices[gpu]), 100);
}

TEST(Overrides, RefuseBadKeysAndValues) {
  EXPECT_THAT([] { changed("dgx-h100", "nic.cuont", "4"); }, RefusesWith("mean 'nic.count'?"));
  EXPECT_THAT([] { changed("dgx-h100", "nic.count", "0"); }, RefusesWith("1 to 256"));
  EXPECT_THAT([] { changed("dgx-h100", "nic.bandwidth", "400"); }, RefusesWith("needs a unit"));
  EXPECT_THAT([] { changed("pcie-gen4", "nvlink.bandwidth", "1GB/s"); }, RefusesWith("no nvlink"));
  EXPECT_THAT([] { changed("dgx-h100", "fabric.oversubscription", "0.5"); }, RefusesWith("2:1"));
}

TEST(Overrides, AMixedClusterOnlyShrinks) {
  Topology topology = nodes_of("dgx-h100", 2);
  topology.node_types.push_back(nodes_of("hgx-h100-4", 2).node_types.front());
  EXPECT_THAT([&] { set_node_count(topology, 5); }, RefusesWith("several kinds"));
  set_node_count(topology, 3);
  EXPECT_EQ(topology.gpu_count(), 8 + 8 + 4);
}

}  // namespace
}  // namespace collsim
