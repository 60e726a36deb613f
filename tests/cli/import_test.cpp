#include "cli/running.hpp"

namespace collsim {
namespace {

using ::testing::HasSubstr;

std::vector<int> shown_counts(const CommandResult& result) {
  EXPECT_EQ(result.status, 0) << result.err;
  const nlohmann::json shown = result.json();
  return {shown["nodes"], shown["gpus"], shown["nics"]};
}

std::vector<double> predicted_times(std::string_view flags, std::vector<std::string> paths) {
  const CommandResult result =
      run_command(fmt::format("simulate --json {} --topology", flags), std::move(paths));
  EXPECT_EQ(result.status, 0) << result.err;
  const nlohmann::json answer = result.json();
  std::vector<double> times;
  for (const auto& row : answer["results"]) times.push_back(row["time_us"]);
  return times;
}

TEST(Import, JoinsANodeAndAFabricIntoAFileThatPredictsTheSame) {
  const std::string node = source_path("examples/nvidia-smi-topo.txt");
  const std::string fabric = source_path("examples/topology.conf");
  const std::string both = scratch_file("both.json");
  const CommandResult result =
      run_command("topology import --json", {node, "--fabric", fabric, "-o", both});
  EXPECT_EQ(shown_counts(result), (std::vector{16, 64, 32}));
  EXPECT_THAT(result.err, HasSubstr("assuming NICs of 200 Gb/s"));
  constexpr std::string_view call = "--collective alltoall --size 1G";
  const double time = predicted_times(call, {both}).at(0);
  EXPECT_NEAR(predicted_times(call, {node, "--fabric", fabric}).at(0), time, time * 1e-6);
  // A leaf's 16 GPUs each send 48/64 GiB beyond it, over a quarter of 8 NICs' 25 GB/s.
  const double at_line_rate = 16 * 0.75 * GiB / 50e3;
  EXPECT_THAT(predicted_times(call, {both, "--set", "fabric.oversubscription=4"}).at(0),
              ::testing::AllOf(::testing::Gt(at_line_rate), ::testing::Lt(at_line_rate / 0.85)));
}

TEST(Import, AFabricAloneConvertsButDoesNotSimulate) {
  const std::string fabric = scratch_file("fabric.json");
  const CommandResult result =
      run_command("topology import --json", {source_path("examples/topology.conf"), "-o", fabric});
  EXPECT_EQ(shown_counts(result), (std::vector{16, 0, 16}));
  EXPECT_THAT(run_command("simulate --collective all_reduce --size 1M --topology", {fabric}),
              ExitsWithBadInput("16 hosts", "--fabric"));
  EXPECT_EQ(shown_counts(run_command("topology show --json --topology aws-p4d --fabric", {fabric})),
            (std::vector{16, 128, 64}));
}

TEST(Import, ANodeWithoutNicsGetsThemWhenItNeedsThem) {
  const std::string node = scratch_file("node.txt", "NPU0 X HCCS\nNPU1 HCCS X\n");
  const auto nics = [&](std::string_view flags) {
    return shown_counts(
        run_command(fmt::format("topology show --json {} --topology", flags), {node}))[2];
  };
  EXPECT_EQ(nics(""), 0);
  EXPECT_EQ(nics("--nodes 3"), 6);
  EXPECT_EQ(nics("--set nic.count=1"), 1);
}

TEST(Import, WritesNothingThatWouldNotOpenAgain) {
  const std::string node = scratch_file("striped.json", R"({
    "format": "collsim-topology", "version": 1, "nodes": [{
      "devices": [{"name": "gpu0", "kind": "gpu", "model": "sm90"},
                  {"name": "nic0", "kind": "nic", "bandwidth": "100Gb/s", "count": 2}],
      "links": [{"from": "gpu0", "to": "nic0", "kind": "pcie", "bandwidth": "32GB/s"}]}]})");
  const std::string output = scratch_file("wide.json");
  EXPECT_THAT(run_command("topology import --set nic.count=65", {node, "-o", output}),
              ExitsWithBadInput("would not open again", "64"));
  EXPECT_THAT(run_command("topology export --set nic.count=65 --topology", {node, "-o", output}),
              ExitsWithBadInput("would not open again", "64"));
  EXPECT_FALSE(std::filesystem::exists(output));
}

TEST(Import, AFabricAloneMayNameItsSchema) {
  const std::string fabric = scratch_file("fabric.json");
  run_command("topology import", {source_path("examples/topology.conf"), "-o", fabric});
  const std::string named = scratch_file(
      "named.json", R"({"$schema": "s.json",)" + read_text_file(fabric).text.substr(1));
  EXPECT_EQ(shown_counts(run_command("topology show --json --topology", {named})),
            (std::vector{16, 0, 16}));
}

TEST(Import, RefusesWhatDoesNotAddUp) {
  const std::string node = source_path("examples/nvidia-smi-topo.txt");
  const std::string output = scratch_file("out.json");
  EXPECT_THAT(run_command("topology import --format slurm", {node, "-o", output}),
              ExitsWithBadInput("no node is listed"));
  EXPECT_THAT(run_command("topology import --format slrum", {node, "-o", output}),
              ExitsWithBadInput("slurm"));
  EXPECT_THAT(run_command("topology import -o", {output}), ExitsWithBadInput("FILE", "--local"));
  EXPECT_FALSE(std::filesystem::exists(output));
  EXPECT_THAT(run_command("topology show --topology dgx-h100 --fabric", {node}),
              ExitsWithBadInput("no fabric"));
  EXPECT_THAT(run_command("topology show --topology dgx-h100 --local"),
              ExitsWithBadInput("both describe the node"));
}

using PublishedImport = WithData;

TEST_F(PublishedImport, EveryFileHasItsCountsAndSimulates) {
  const std::vector<CsvRow> rows = read_expected(data_path("topologies/expected.csv"));
  ASSERT_GE(rows.size(), 35);
  for (const CsvRow& row : rows) {
    SCOPED_TRACE(row.at("file"));
    const std::string output = scratch_file("imported.json");
    const std::vector<int> counts = shown_counts(
        run_command("topology import --json", {data_path(row.at("file")), "-o", output}));
    EXPECT_EQ(shown_counts(run_command("topology show --json --topology", {output})), counts);
    if (const auto gpus = to_integer(row.at("gpus"))) {
      EXPECT_EQ(counts[1], *gpus);
    }
    if (const auto nics = to_integer(row.at("nics"))) {
      EXPECT_EQ(counts[2], *nics);
    }
    const std::vector<std::string> system =
        counts[1] > 0 ? std::vector{output}
                      : std::vector<std::string>{"hgx-h100-4", "--fabric", output};
    const double time = predicted_times("--collective all_reduce --size 64M", system).at(0);
    EXPECT_EQ(time > 10, counts[1] != 1);
  }
}

TEST_F(PublishedImport, AP4dPredictsAsItsPreset) {
  for (const char* nodes : {"1", "4"}) {
    const std::string call =
        fmt::format("--nodes {} --collective all_reduce -b 8 -e 8G -f 8", nodes);
    const auto preset = predicted_times(call, {"aws-p4d"});
    const auto imported =
        predicted_times(call, {data_path("topologies/nccl-xml/partial-aws-p4d-24xl.xml")});
    ASSERT_EQ(imported.size(), 11);
    for (std::size_t i = 0; i < imported.size(); ++i) EXPECT_NEAR(imported[i] / preset[i], 1, 0.05);
  }
}

}  // namespace
}  // namespace collsim
