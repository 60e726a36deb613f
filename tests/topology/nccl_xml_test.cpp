#include "collsim/topology/load.hpp"
#include "collsim/topology/node_graph.hpp"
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

TEST(NcclXml, RefusesMoreLanesThanPcieHas) {
  Warnings warnings;
  std::string text = dump;
  text.replace(text.find(R"(width="8")"), 9, R"(width="162222222222")");
  EXPECT_THAT([&] { imported(text, warnings); }, RefusesWith("dump.xml:4:", "up to 32"));
}

TEST(NcclXml, ReadsRcclsNamesForItsGpus) {
  Warnings warnings;
  const NodeGraph graph = imported(R"(<system version="2"><cpu>
    <pci busid="1"><gpu dev="1" sm="104" gcn="910"><xgmi target="2" count="4"/></gpu></pci>
    <pci busid="2"><gpu dev="0" sm="110" gcn="gfx90a:xnack-"><xgmi target="1" count="4"/></gpu></pci>
    <pci busid="3"><nic><net name="cxi0" speed="200000000" gdr="1"/></nic></pci>
    </cpu></system>)",
                                   warnings);
  const std::vector<int>& gpus = graph.gpus();
  for (const int gpu : gpus) EXPECT_EQ(graph.devices()[gpu].model, "gfx90a");
  EXPECT_EQ(graph.devices()[gpus[0]].multiprocessors, 110);
  EXPECT_EQ(graph.reach(gpus[0], gpus[1]).width.GBps(), 4 * 50);
  EXPECT_EQ(graph.devices()[graph.nics()[0]].model, "slingshot");
  EXPECT_EQ(graph.devices()[graph.nics()[0]].port.bandwidth.GBps(), 25);
}

std::string hint_file(std::string_view device, int copies) {
  std::string text = "<system><cpu>";
  for (int i = 0; i < copies; ++i) text += device;
  return text + "</cpu></system>";
}

TEST(NcclXml, AHintFileGetsTheBoardOfItsGpu) {
  Warnings warnings;
  const NodeGraph graph =
      imported(hint_file(R"(<pci><pci class="0x030200" vendor="0x10de" device="0x20b0"/>
                   <pci class="0x020000" device="0xefa0"/></pci>)",
                         8),
               warnings);
  EXPECT_EQ(graph.reach(graph.gpus()[0], graph.gpus()[7]).width.GBps(), 300);
  EXPECT_EQ(graph.devices()[graph.nics()[0]].model, "efa1");
  EXPECT_THAT(warnings, ::testing::Contains(HasSubstr("the usual A100 board, with NVSwitch")));
}

TEST(NcclXml, BareBusIdsNeedAKnownInstance) {
  Warnings warnings;
  const std::string nine = hint_file("<pci/>", 9);
  EXPECT_THAT([&] { imported(nine, warnings); }, RefusesWith("no GPU is listed"));
  const NodeGraph g5 = imported("<!-- g5.48xlarge -->" + nine, warnings);
  EXPECT_EQ(g5.gpus().size(), 8);
  EXPECT_EQ(g5.nics().size(), 1);
  const Topology p5 = read_topology(
      {"p5", "<!-- p5.48xlarge -->" + hint_file("<pci><pci/><pci/><pci/><pci/></pci>", 8)},
      warnings);
  EXPECT_EQ(p5.gpu_count(), 8);
  EXPECT_EQ(p5.nic_count(), 32);
}

}  // namespace
}  // namespace collsim
