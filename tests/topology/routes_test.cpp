#include "collsim/topology/load.hpp"
#include "collsim/topology/node_routes.hpp"
#include "collsim/topology/overrides.hpp"
#include "support.hpp"

namespace collsim {
namespace {

using ::testing::UnorderedElementsAre;

/// One node's routes, with its GPUs and NICs going by their numbers.
struct Node {
  explicit Node(const Topology& topology, RoutePolicy policy = {})
      : graph(topology.node_types.front()), routes(graph, graph.gpus(), policy) {}

  int gpu(int number) const { return graph.gpus().at(number); }
  int nic(int number) const { return graph.nics().at(number); }
  LocalRoute between(int from, int to) const { return routes.between(gpu(from), gpu(to)); }

  std::vector<std::string> hops(const LocalRoute& route) const {
    std::vector<std::string> names;
    routes.for_each_edge(route, [&](int e) {
      const Edge& edge = graph.edges()[e];
      names.push_back(graph.devices()[edge.from].name + ">" + graph.devices()[edge.to].name);
    });
    return names;
  }

  NodeGraph graph;
  NodeRoutes routes;
};

TEST(Routes, PathTypesFollowThePcieTree) {
  const Node node(load_preset("pcie-gen4"));
  EXPECT_EQ(node.between(0, 0).reach.type, PathType::loc);
  EXPECT_EQ(node.between(0, 1).reach.type, PathType::pix);
  EXPECT_EQ(node.between(0, 2).reach.type, PathType::phb);
  EXPECT_EQ(node.between(0, 4).reach.type, PathType::sys);
  EXPECT_EQ(node.between(0, 4).reach.width.GBps(), 31.5);
}

TEST(Routes, OnePairGetsAllOfASwitchButOnlyItsShareOfAMesh) {
  EXPECT_EQ(Node(load_preset("dgx-h100")).between(0, 7).reach.width.GBps(), 450);
  EXPECT_EQ(Node(load_preset("hgx-h100-4")).between(0, 3).reach.width.GBps(), 150);
}

TEST(Routes, ACubeMeshRelaysThroughTheWiderNeighbour) {
  const Node node(load_preset("dgx-1v"));
  EXPECT_EQ(node.between(0, 4).reach.type, PathType::nvl);
  // 0-4-7 has two links on each leg, and 0-3-7 only one on its second.
  const LocalRoute route = node.between(0, 7);
  EXPECT_EQ(route.reach.type, PathType::nvb);
  EXPECT_EQ(route.reach.width.GBps(), 50);
  EXPECT_THAT(node.hops(route), UnorderedElementsAre("gpu0>gpu4", "gpu4>gpu7"));
}

TEST(Routes, PeersBeyondThePolicyAreStagedOnTheHost) {
  const Topology topology = load_preset("pcie-gen4");
  EXPECT_FALSE(Node(topology).between(0, 1).staged);
  EXPECT_TRUE(Node(topology).between(0, 2).staged);
  EXPECT_FALSE(Node(topology, {.peer_level = PathType::sys}).between(0, 4).staged);
}

TEST(Routes, WithoutGpuDirectTrafficStopsInHostMemory) {
  Topology topology = load_preset("dgx-h100");
  const Node direct(topology);
  EXPECT_THAT(direct.hops(direct.routes.to_nic(direct.gpu(0), direct.nic(0))),
              UnorderedElementsAre("gpu0>pcie0", "pcie0>nic0"));

  set_hardware(topology, "nic.gpudirect", "false");
  const Node node(topology);
  const LocalRoute route = node.routes.to_nic(node.gpu(0), node.nic(0));
  EXPECT_TRUE(route.staged);
  EXPECT_THAT(node.hops(route),
              UnorderedElementsAre("gpu0>pcie0", "pcie0>cpu0", "cpu0>pcie0", "pcie0>nic0"));
  EXPECT_TRUE(node.routes.from_nic(node.nic(0), node.gpu(0)).staged);
}

TEST(Routes, PxnBorrowsANeighboursNicForSendingOnly) {
  const Node node(load_preset("dgx-h100"));
  const LocalRoute route = node.routes.to_nic(node.gpu(0), node.nic(5));
  EXPECT_EQ(route.reach.type, PathType::pxn);
  EXPECT_THAT(node.hops(route),
              UnorderedElementsAre("gpu0>nvswitch", "nvswitch>gpu5", "gpu5>pcie5", "pcie5>nic5"));
  EXPECT_EQ(node.routes.from_nic(node.nic(5), node.gpu(0)).reach.type, PathType::sys);

  const Node without(load_preset("dgx-h100"), {.pxn = false});
  EXPECT_EQ(without.routes.to_nic(without.gpu(0), without.nic(5)).reach.type, PathType::sys);
}

TEST(Routes, EachGpuOwnsTheNicBesideIt) {
  for (const char* preset : {"dgx-h100", "aws-p5", "gh200-quad", "ascend-910b"}) {
    const Node node(load_preset(preset));
    for (int i = 0; i < std::ssize(node.graph.gpus()); ++i) {
      EXPECT_EQ(node.routes.nic_for(node.gpu(i), 0), node.nic(i)) << preset;
      EXPECT_EQ(node.routes.owner_of(node.nic(i)), node.gpu(i)) << preset;
    }
  }
}

TEST(Routes, ANicInsideAnotherNpuIsReachedThroughThatNpu) {
  Topology topology = load_preset("ascend-910b");
  set_hardware(topology, "nic.count", "1");
  for (const bool pxn : {true, false}) {
    const Node node(topology, {.pxn = pxn});
    const int nic = node.routes.nic_for(node.gpu(1), 0);
    EXPECT_THAT(node.hops(node.routes.to_nic(node.gpu(1), nic)),
                UnorderedElementsAre("npu1>npu0", "npu0>nic0"));
    EXPECT_THAT(node.hops(node.routes.from_nic(nic, node.gpu(1))),
                UnorderedElementsAre("nic0>npu0", "npu0>npu1"));
  }
}

TEST(Routes, GpusThatCannotMeetAreRefused) {
  Warnings warnings;
  const Topology chain = read_topology({"chain.json", R"({
    "format": "collsim-topology", "version": 1, "nodes": [{
      "devices": [{"name": "gpu{0..3}", "kind": "gpu"}],
      "links": [{"from": "gpu{0..2}", "to": "gpu{1..3}", "kind": "nvlink", "bandwidth": "25GB/s"}]
    }]})"},
                                       warnings);
  EXPECT_THAT([&] { const Node node(chain); }, RefusesWith("disconnected", "'gpu0'", "'gpu3'"));
}

}  // namespace
}  // namespace collsim
