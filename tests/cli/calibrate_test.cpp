#include "cli/running.hpp"
#include "collsim/core/statistics.hpp"

namespace collsim {
namespace {

TEST(CalibrateCommand, WritesAProfileThatPredictsItsRun) {
  const std::string profile = scratch_file("p3dn.json");
  const std::string log = source_path("examples/p3dn-all-reduce.txt");
  const std::string system = " --json --topology aws-p3dn --library nccl@2.4 --channels 4";
  const auto fit = run_command("calibrate" + system, {log, "-o", profile}).json();
  EXPECT_LE(fit.at("median_error"), 0.04);
  EXPECT_LE(fit.at("holdout_median_error"), 0.10);
  EXPECT_TRUE(fit.at("next_measurement").is_string());
  EXPECT_THAT(read_text_file(profile).text, ::testing::HasSubstr("p3dn-all-reduce.txt"));
  EXPECT_NEAR(
      run_command("compare" + system, {log, "--profile", profile}).json().at("median_error"),
      fit.at("median_error"), 1e-3);

  EXPECT_THAT(
      run_command("simulate --topology dgx-h100 --collective all_reduce --size 1G --profile",
                  {profile}),
      ExitsWithBadInput("other hardware", "sm70"));
  EXPECT_THAT(run_command("simulate --topology dgx-1v --collective all_reduce --size 1G --profile",
                          {profile})
                  .err,
              ::testing::HasSubstr("aws-p3dn"));
}

TEST(CalibrateCommand, LeavesTheOldProfileWhenItFails) {
  const std::string old_profile = R"({"format": "collsim-profile", "name": "as it was"})";
  const std::string profile = scratch_file("site.json", old_profile);
  const auto fit = [&](std::string_view rows) {
    return run_command(
        "calibrate --topology dgx-a100 -o",
        {profile, scratch_file("rows.csv", fmt::format("{}{}", table_header, rows))});
  };
  EXPECT_THAT(fit("all_reduce,1,8,1G,8200\n"), ExitsWithBadInput("single point", "sweep"));
  EXPECT_THAT(fit("all_reduce,1,8,1G,800\nall_reduce,1,8,2G,1600\nall_reduce,1,8,4G,3200\n"),
              ExitsWithBadInput("contradict the topology"));
  EXPECT_THAT(fit("all_reduce,1,8,1G,8200\nall_reduce,1,8,2G,-1\n"),
              ExitsWithBadInput("rows.csv:3"));
  EXPECT_THAT(fit("all_reduce,1,8,1G,NaN\n"), ExitsWithBadInput("rows.csv:2"));
  EXPECT_THAT(run_command("calibrate --topology dgx-a100 -o", {profile, profile}),
              ExitsWithBadInput("one of the inputs"));
  EXPECT_EQ(read_text_file(profile).text, old_profile);
}

TEST(DiagnoseCommand, HasThreeAnswers) {
  const auto diagnose = [](std::string_view rows) {
    return run_command("diagnose --json --topology dgx-a100",
                       {scratch_file("rows.csv", fmt::format("{}{}", table_header, rows))});
  };
  // An A100 node reaches about 230 GB/s of bus bandwidth.
  const CommandResult good =
      diagnose("all_reduce,1,8,1K,22\nall_reduce,1,8,1G,8170\nall_reduce,1,8,4G,32100\n");
  EXPECT_EQ(good.status, 0);
  EXPECT_EQ(good.json().at("healthy"), true);
  const CommandResult bad =
      diagnose("all_reduce,1,8,1K,22\nall_reduce,1,8,1G,190000\nall_reduce,1,8,4G,760000\n");
  EXPECT_EQ(bad.status, 1);
  EXPECT_EQ(bad.json().at("healthy"), false);
  for (const char* key : {"cause", "evidence", "next_step"})
    EXPECT_TRUE(bad.json().at("findings").at(0).at(key).is_string());
  for (const char* rows : {"all_reduce,1,8,1G,8170\n",
                           "all_reduce,1,8,8,22\nall_reduce,1,8,64,22\nall_reduce,1,8,1K,22\n"}) {
    EXPECT_EQ(diagnose(rows).status, 0);
    EXPECT_TRUE(diagnose(rows).json().at("healthy").is_null());
  }
}

using PublishedClusters = WithData;

TEST_F(PublishedClusters, WithFaultsGetTheirCauses) {
  struct Case {
    std::string_view file, topology, cause;
    std::size_t among_first;
  };
  for (const Case& known : std::initializer_list<Case>{
           {"faults/ndv4-ipoib.csv", "azure-ndv4", "sockets in place of RDMA", 2},
           {"faults/b200-gpudirect.csv", "dgx-b200", "no GPUDirect", 2},
           {"faults/a100-pairs-bad-graph.csv", "a100-nvlink-pairs", "NVLink unused", 2},
           {"faults/h100-erratic.csv", "dgx-h100", "noise", 1},
           {"core/a100x4-nccl-2.18-vs-2.20.txt", "hgx-a100-4", "NVLink unused", 1},
           {"core/h200-nvl4-all-reduce.vidur.txt", "h200-nvl4", "NVLink unused", 1}}) {
    const auto json = run_command(fmt::format("diagnose --json --topology {}", known.topology),
                                  {data_path(known.file)})
                          .json();
    EXPECT_EQ(json.at("healthy"), false) << known.file;
    std::vector<std::string> causes;
    for (const auto& finding : json.at("findings")) {
      if (causes.size() < known.among_first) causes.push_back(finding.at("cause"));
    }
    EXPECT_THAT(causes, ::testing::Contains(known.cause)) << known.file;
  }
}

TEST_F(PublishedClusters, OnPcieAreCalibratedDespiteNoisySmallSizes) {
  const std::string profile = scratch_file("h200.json");
  const std::string table = data_path("core/h200-nvl4-all-reduce.vidur.txt");
  const CommandResult fit =
      run_command("calibrate --topology pcie-gen5 --gpus-per-node 4", {table, "-o", profile});
  EXPECT_THAT(fit.err, ::testing::HasSubstr("nccl@2.20"));
  const auto json = run_command("compare --json --topology pcie-gen5 --gpus-per-node 4",
                                {table, "--profile", profile})
                        .json();
  std::vector<double> errors;
  for (const auto& point : json.at("points")) {
    if (point.at("size_bytes") > 32 * KiB) errors.push_back(point.at("error"));
  }
  EXPECT_LE(median(errors), 0.08);
}

}  // namespace
}  // namespace collsim
