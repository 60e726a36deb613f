#include "collsim/topology/load.hpp"
#include "collsim/topology/node_routes.hpp"
#include "collsim/topology/topology_json.hpp"
#include "support.hpp"

namespace collsim {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// CUDA's order is the reverse of the tree's, and the second NIC is a card with two ports.
constexpr const char* dump = R"(<system version="1">
<cpu numaid="0" arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="143">
  <pci busid="0000:10:00.0" link_speed="16.0 GT/s PCIe" link_width="16">
    <pci busid="0000:11:00.0" link_speed="16.0 GT/s PCIe" link_width="8">
      <gpu dev="1" sm="80"><nvlink target="0000:81:00.0" count="4" tclass="0x030200"/></gpu>
    </pci>
    <pci busid="0000:12:00.0" link_speed="16.0 GT/s PCIe" link_width="16">
      <nic><net name="mlx5_0" speed="200000" gdr="1"/></nic>
    </pci>
  </pci>
</cpu>
<cpu numaid="1" arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="143">
  <pci busid="0000:81:00.0" link_speed="" link_width="0">
    <gpu dev="0" sm="80"><nvlink target="0000:11:00.0" count="4" tclass="0x030200"/></gpu>
  </pci>
  <pci busid="0000:82:00.0" link_speed="8.0 GT/s PCIe" link_width="8">
    <nic><net name="eth0" speed="25000" gdr="0"/><net name="eth1" speed="25000" gdr="0"/></nic>
  </pci>
</cpu>
</system>)";

NodeGraph imported(std::string text, Warnings& warnings) {
  return NodeGraph(read_topology({"dump.xml", std::move(text)}, warnings).node_types.front());
}

TEST(NcclXml, ReadsDevicesAndLinks) {
  Warnings warnings;
  const NodeGraph graph = imported(dump, warnings);
  const std::vector<int>& gpus = graph.gpus();
  const std::vector<int>& nics = graph.nics();
  ASSERT_EQ(gpus.size(), 2);
  ASSERT_EQ(nics.size(), 3);
  EXPECT_EQ(graph.devices()[gpus[0]].model, "sm80");
  EXPECT_EQ(graph.devices()[graph.cpus()[0]].model, "sapphire-rapids");
  EXPECT_EQ(graph.devices()[nics[0]].port, Port{Rate::from_GBps(25)});
  EXPECT_EQ(graph.devices()[nics[1]].model, "tcp");

  EXPECT_EQ(graph.reach(gpus[0], gpus[1]).width.GBps(), 4 * 25);
  EXPECT_EQ(graph.reach(gpus[0], nics[0]).type, PathType::sys);
  EXPECT_EQ(graph.reach(gpus[1], nics[0]).type, PathType::pix);
  EXPECT_NEAR(graph.reach(gpus[1], nics[0]).width.GBps(), 15.75, 0.01);
  EXPECT_NEAR(graph.reach(gpus[0], nics[2]).width.GBps(), 7.88, 0.01);
}

TEST(NcclXml, SaysWhatItAssumes) {
  Warnings warnings;
  const NodeGraph graph = imported(dump, warnings);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("dump.xml: assuming 96 GB/s between CPUs"),
                                    HasSubstr("dump.xml: a PCIe link states no speed"),
                                    HasSubstr("25 GB/s for each nvlink link")));
  EXPECT_NEAR(graph.reach(graph.gpus()[0], graph.cpus()[1]).width.GBps(), 15.75, 0.01);
}

TEST(NcclXml, NamesTheLineOfAFault) {
  Warnings warnings;
  std::string text = dump;
  EXPECT_THAT([&] { imported(text.substr(0, 100), warnings); },
              RefusesWith("dump.xml:2:", "not valid XML"));
  text.replace(text.find(R"(count="4")"), 9, R"(count="x")");
  EXPECT_THAT([&] { imported(text, warnings); }, RefusesWith("dump.xml:5:", "count is 'x'"));
  EXPECT_THAT([&] { imported("<system><cpu/></system>", warnings); }, RefusesWith("no GPU"));
}

int scale_up_pairs(const NodeGraph& graph) {
  int pairs = 0;
  for (const int from : graph.gpus()) {
    for (const int to : graph.gpus()) {
      if (from < to && graph.reach(from, to).type == PathType::nvl) ++pairs;
    }
  }
  return pairs;
}

using PublishedNcclXml = WithData;

TEST_F(PublishedNcclXml, HasTheExpectedDevicesAndPairs) {
  std::ptrdiff_t files = 0;
  for (const CsvRow& row : read_expected(data_path("topologies/expected.csv"))) {
    if (!contains(row.at("file"), "/nccl-xml/")) continue;
    SCOPED_TRACE(row.at("file"));
    ++files;
    Warnings warnings;
    const auto load = [&] { return load_topology(data_path(row.at("file")), warnings); };
    if (row.at("gpus").empty()) continue;
    const Topology topology = load();
    const NodeGraph graph(topology.node_types.front());
    EXPECT_EQ(topology.gpu_count(), to_integer(row.at("gpus")));
    EXPECT_EQ(topology.nic_count(), to_integer(row.at("nics")));
    if (const auto pairs = to_integer(row.at("nvlink_or_xgmi_pairs"))) {
      EXPECT_EQ(scale_up_pairs(graph), *pairs);
    } else {
      EXPECT_THAT(warnings, ::testing::Contains(HasSubstr("hint file")));
    }
    EXPECT_NO_THROW(NodeRoutes(graph, graph.gpus(), {}).nic_for(graph.gpus().back(), 0));
    EXPECT_NO_THROW(read_topology_json({"export", write_topology_json(topology)}));
  }
  const std::filesystem::directory_iterator folder(data_path("topologies/nccl-xml"));
  EXPECT_EQ(files, std::distance(folder, {}));
}

}  // namespace
}  // namespace collsim
