#include <regex>

#include "cli/folder.hpp"
#include "collsim/topology/load.hpp"

namespace collsim {
namespace pasted_topologies_test {
namespace {

using ::testing::ElementsAre;

std::string case_text(const std::string& name) {
  return read_text_file(source_path("tests/cases/" + name)).text;
}

std::string replaced(const std::string& text, const char* pattern, const char* by) {
  return std::regex_replace(text, std::regex(pattern), by);
}

NodeType node_of(const std::string& text) {
  Warnings warnings;
  return read_topology({"pasted", text}, warnings).node_types.at(0);
}

std::vector<int> xgmi_links_of_gpu0(const NodeType& node) {
  std::vector<int> counts(node.gpu_count());
  for (const Link& link : node.links) {
    if (link.kind == LinkKind::xgmi && link.from == 0) counts.at(link.to) = link.count;
  }
  return counts;
}

/// A matrix as rocm-smi prints it, whose cells follow from the two GPUs' numbers.
std::string rocm_matrix(std::string_view heading, int gpus,
                        const std::function<std::string(int, int)>& cell,
                        std::string_view diagonal = "0") {
  std::string text = fmt::format("==== {} ====\n      ", heading);
  for (int a = 0; a < gpus; ++a) text += fmt::format(" GPU{:<9}", a);
  for (int a = 0; a < gpus; ++a) {
    text += fmt::format("\nGPU{:<3}", a);
    for (int b = 0; b < gpus; ++b)
      text += fmt::format(" {:12}", a == b ? std::string(diagonal) : cell(a, b));
  }
  return text + "\n\n";
}

using PastedTopologies = InFolder;

TEST_F(PastedTopologies, ShowTheirNodesGpusAndNics) {
  const auto counts = [](const std::string& name) {
    const auto shown = answer_of("topology show --topology " + source_path("tests/cases/" + name));
    return std::vector<int>{shown["nodes"], shown["gpus"], shown["nics"]};
  };
  EXPECT_THAT(counts("dgx-tabs-lost.txt"), ElementsAre(1, 8, 12));
  EXPECT_THAT(counts("rocm-smi-showtopo.txt"), ElementsAre(1, 4, 0));
  EXPECT_THAT(counts("gin.xml"), ElementsAre(1, 4, 4));
  EXPECT_THAT(counts("two.xml"), ElementsAre(2, 8, 8));
}

TEST_F(PastedTopologies, AMatrixReadsTheSameWhateverBecameOfItsSeparators) {
  const std::string clean =
      replaced(case_text("dgx-tabs-lost.txt"), "(NODE|NIC8)(NODE|PXB|NIC9)", "$1\t$2");
  const NodeType expected = node_of(clean);
  ASSERT_EQ(expected.devices_of(DeviceKind::cpu).size(), 2);
  for (const auto& [pattern, by] :
       std::vector<std::pair<const char*, const char*>>{{"\t", ""},
                                                        {"[\t ]", ""},
                                                        {"\n", " "},
                                                        {"\t", "\\t"},
                                                        {"\t", "&nbsp;"},
                                                        {"\t", "\u2003"},
                                                        {"\t", " \u2502 "},
                                                        {"\t", "</td><td>"},
                                                        {"((?:[^\t\n]*\t){9})", "$1\n"},
                                                        {"SYS\t(\\d)", "SYS$1"},
                                                        {"SYS\tSYS\t", "SYS\tSY\nS\t"},
                                                        {"\t(\\d+-)", "\n$1"}}) {
    EXPECT_EQ(node_of(replaced(clean, pattern, by)), expected) << pattern << " as " << by;
  }
  // An NVLink's count runs into the cores.
  EXPECT_EQ(node_of("GPU0 X NV10-23\nGPU1 NV1 X 24-47\n"),
            node_of("GPU0 X NV1 0-23\nGPU1 NV1 X 24-47\n"));
  EXPECT_EQ(node_of("GPU0 X NV120-23\nGPU1 NV12 X24-47\n"),
            node_of("GPU0 X NV12 0-23\nGPU1 NV12 X 24-47\n"));
  EXPECT_THAT([&] { node_of(replaced(clean, "PXB\tNODE", "PXB")); },
              RefusesWith("pasted:2", "19 known codes"));
}

TEST_F(PastedTopologies, AnyOneMatrixOfRocmSmiGivesAFullBoard) {
  for (const auto& [heading, value] : {std::pair("Weight between two GPUs", "15"),
                                       {"Hops between two GPUs", "1"},
                                       {"Link Type between two GPUs", "XGMI"}}) {
    for (const char* title : {heading, ""}) {
      const NodeType node = node_of(rocm_matrix(title, 8, [&](int, int) { return value; }));
      EXPECT_EQ(node.devices.front().model, "gfx942");
      EXPECT_THAT(xgmi_links_of_gpu0(node), ElementsAre(0, 1, 1, 1, 1, 1, 1, 1)) << value;
    }
  }
  EXPECT_THAT([] { node_of("GPU[0] : (Topology) Numa Node: 0\n"); },
              RefusesWith("links between GPUs"));
  EXPECT_THAT([] { node_of("GPU0 0 XGMI XGMI\nGPU1 XGMI 0 XGMI\n"); },
              RefusesWith("pasted:1", "whole table"));
}

TEST_F(PastedTopologies, RocmSmiShowsWhichGpusAreNeighbours) {
  // A ring of four, in which 0 and 2 are two links apart.
  const auto are_near = [](int a, int b) { return (a + b) % 2 == 1; };
  const std::string ring =
      rocm_matrix("Weight between two GPUs", 4,
                  [&](int a, int b) { return are_near(a, b) ? "15" : "30"; }) +
      rocm_matrix("Link Type between two GPUs", 4, [](int, int) { return "XGMI"; });
  EXPECT_THAT(xgmi_links_of_gpu0(node_of(ring)), ElementsAre(0, 1, 0, 1));
  const auto bandwidth = [&](int a, int b) {
    if (!are_near(a, b)) return "0-0";
    return a / 2 == b / 2 ? "50000-200000" : "50000-100000";
  };
  EXPECT_THAT(xgmi_links_of_gpu0(node_of(ring + rocm_matrix("Bandwidth", 4, bandwidth, "N/A"))),
              ElementsAre(0, 4, 0, 2));

  const NodeType cards = node_of(case_text("rocm-smi-showtopo.txt"));
  EXPECT_THAT(xgmi_links_of_gpu0(cards), ElementsAre(0, 0, 0, 0));
  EXPECT_EQ(cards.devices_of(DeviceKind::cpu).size(), 4);
  const auto hops = [](int a, int b) { return a / 2 == b / 2 ? "2" : "3"; };
  EXPECT_EQ(
      node_of(rocm_matrix("Hops between two GPUs", 4, hops)).devices_of(DeviceKind::cpu).size(), 2);
}

TEST_F(PastedTopologies, TheTraysOfADumpShareTheirNvlink) {
  const std::string dump = case_text("two.xml");
  EXPECT_EQ(node_of(dump).nvlink_domain_nodes, 2);
  write_file("two.xml", dump);
  // Each tray's four NICs carry 200 GB/s.
  EXPECT_GT(answer_of("simulate --topology two.xml --collective alltoall --size 4G")["results"][0]
                                                                                    ["busbw_GBps"],
            300);
  EXPECT_THAT([&] { node_of(replaced(dump, R"(<gpu dev="3" sm="100" rank="7".*?</gpu>)", "")); },
              RefusesWith("4 GPUs and another 3"));
  EXPECT_EQ(node_of(replaced(case_text("gin.xml"), R"(dev="\d" ([^>]*)net="0")", "$1")).nic_count(),
            4);
}

TEST_F(PastedTopologies, FlagsWithoutAnEffectAreRefused) {
  EXPECT_THAT(run_command("topology show --topology dgx-a100 --set NCCL_ALGO=Ring"),
              ExitsWithBadInput("NCCL_ALGO"));
  EXPECT_THAT(run_command("topology export --topology dgx-a100 --gpus-per-node 4"),
              ExitsWithBadInput("--gpus-per-node"));
  EXPECT_THAT(run_command("topology import --local --format slurm -o a.json"),
              ExitsWithBadInput("--format"));
}

}  // namespace
}  // namespace pasted_topologies_test
}  // namespace collsim
