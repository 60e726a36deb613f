#include "cli/running.hpp"

namespace collsim {
namespace {

double bus_rate_of(std::string_view flags) {
  return run_command(fmt::format("simulate --json {}", flags))
      .json()
      .at("results")
      .at(0)
      .at("busbw_GBps");
}

TEST(SimulateCommand, GivesTheKnownRatesOfAnH100Node) {
  const std::string flags = "--topology dgx-h100 --collective AllReduce --size 8G";
  EXPECT_NEAR(bus_rate_of(flags), 480, 24);
  EXPECT_NEAR(bus_rate_of(flags + " --algorithm ring"), 370, 18.5);
  EXPECT_NEAR(bus_rate_of(flags + " --set NCCL_NVLS_ENABLE=0"), 370, 18.5);
}

TEST(SimulateCommand, ReportsEachSizeOfARangeInNcclTestsTerms) {
  const auto results =
      run_command(
          "simulate --topology dgx-a100 --nodes 2 --collective all_gather -b 1K -e 1M -f 4 --json")
          .json()
          .at("results");
  ASSERT_EQ(results.size(), 6);
  for (Bytes size = KiB; const auto& row : results) {
    const double time = row.at("time_us");
    EXPECT_EQ(row.at("size_bytes"), size);
    EXPECT_NEAR(row.at("algbw_GBps"), size / time / 1e3, 1e-9);
    EXPECT_NEAR(row.at("busbw_GBps"), size / time / 1e3 * 15 / 16, 1e-9);
    EXPECT_LT(row.at("low_us"), time);
    EXPECT_GT(row.at("high_us"), time);
    for (const char* key : {"algorithm", "protocol", "channels", "bottleneck"})
      EXPECT_TRUE(row.contains(key));
    size *= 4;
  }
}

TEST(SimulateCommand, ExplainsWhereTheTimeGoesAndNamesASlowNic) {
  const auto json = run_command(
                        "simulate --topology dgx-a100 --nodes 4 --collective all_reduce --size 4G "
                        "--degrade nic:2:5=0.5 --explain --json")
                        .json();
  const auto& row = json.at("results").at(0);
  EXPECT_EQ(row.at("bottleneck"), "nic:2:5");
  EXPECT_NEAR(row.at("launch_us").get<double>() + row.at("latency_us").get<double>() +
                  row.at("transfer_us").get<double>(),
              row.at("time_us"), 1e-3);
  EXPECT_EQ(json.at("alternatives").size(), 6);  // ring and tree, under three protocols
}

TEST(SimulateCommand, RunsGroupsSideBySide) {
  // Eight rails over four NICs of 12.5 GB/s leave each rail half of one.
  const double rate =
      bus_rate_of("--topology aws-p4d --nodes 4 --split rail --collective all_gather --size 4G");
  EXPECT_LT(rate, 6.25);
  EXPECT_GT(rate, 4.5);
}

TEST(SimulateCommand, TakesAnUnevenAllToAllAsUsersSaveIt) {
  const auto time_of = [](std::string_view table) {
    return run_command(
               "simulate --topology dgx-a100 --gpus-per-node 2 --collective alltoall --json "
               "--pair-sizes",
               {scratch_file("sizes", table)})
        .json()
        .at("results")
        .at(0)
        .at("time_us")
        .get<double>();
  };
  const double time = time_of("0,3G\n1K,0\n");
  EXPECT_GT(time, 3.0 * GiB / 300e3);
  EXPECT_LT(time, 3.0 * GiB / 200e3);
  EXPECT_EQ(time_of("\xEF\xBB\xBF"
                    "Expert traffic\r\n\r\n0;3g\r\n1024;0\r\n"),
            time);
  EXPECT_THAT(run_command("simulate --topology dgx-a100 --collective alltoall --pair-sizes",
                          {scratch_file("ragged", "0,1\n1,000,0\n")}),
              ExitsWithBadInput("ragged:2", "thousands separators"));
}

TEST(SimulateCommand, JoinsRacksWithoutGpudirect) {
  // Each rack's 64 NICs carry 50 GB/s.
  const std::string racks =
      "--topology gb200-nvl72 --nodes 32 --set nic.gpudirect=false --collective all_reduce";
  EXPECT_LT(bus_rate_of(racks + " --size 1G --algorithm ring"), 64 * 50);
  EXPECT_GT(bus_rate_of(racks + " --size 1K"), 0);
}

TEST(SimulateCommand, GivesTheSameOutputTwice) {
  constexpr std::string_view line =
      "simulate --topology aws-p5 --nodes 3 --collective all_reduce -b 0 -e 1G -f 16 --explain";
  const CommandResult first = run_command(line);
  EXPECT_EQ(first.status, 0);
  EXPECT_THAT(first.out, ::testing::Not(::testing::HasSubstr("nan")));
  EXPECT_EQ(first.out, run_command(line).out);
}

TEST(SimulateCommand, SaysWhatToDoAboutBadInput) {
  const auto with = [](std::string_view flags) {
    return run_command(fmt::format("simulate --collective all_reduce {}", flags));
  };
  EXPECT_THAT(with("--size 1G --topology dgx-h10"), ExitsWithBadInput("dgx-h100"));
  EXPECT_THAT(with("--size 1G --topology dgx-h100 --set nic.bandwidth=400"),
              ExitsWithBadInput("unit", "Gb/s"));
  EXPECT_THAT(with("--size 1G --topology dgx-a100 --algorithm nvls"), ExitsWithBadInput("Hopper"));
  EXPECT_THAT(with("--size 1G --topology dgx-a100 --gpus-per-node 9"),
              ExitsWithBadInput("--gpus-per-node"));
  EXPECT_THAT(with("--size 1G --topology dgx-a100 --nodes 0"), ExitsWithBadInput("--nodes"));
  EXPECT_THAT(with("--topology dgx-a100"), ExitsWithBadInput("--size"));
  EXPECT_THAT(with("--topology dgx-a100 -b 8 -e 1G -f 1"), ExitsWithBadInput("above 1"));
  EXPECT_THAT(run_command("simulat"), ExitsWithBadInput("simulate"));
}

TEST(TopologyCommand, RefusesADisconnectedGraph) {
  const std::string path =
      scratch_file("apart.json", R"({"format": "collsim-topology", "version": 1, "nodes": [{
    "devices": [{"name": "gpu{0..2}", "kind": "gpu"}],
    "links": [{"from": "gpu0", "to": "gpu1", "kind": "nvlink", "bandwidth": "25GB/s"}]}]})");
  EXPECT_THAT(run_command("topology show --topology", {path}),
              ExitsWithBadInput("apart.json", "gpu2", "link"));
}

TEST(TopologyCommand, ExportsWhatItReadsBack) {
  const std::string path = scratch_file("p4d.json");
  ASSERT_EQ(
      run_command("topology export --topology aws-p4d --nodes 3 --set nic.count=2 --to json -o",
                  {path})
          .status,
      0);
  const auto json = run_command("topology show --json --topology", {path}).json();
  EXPECT_EQ(json.at("nodes"), 3);
  EXPECT_EQ(json.at("gpus"), 24);
  EXPECT_EQ(json.at("nics"), 6);
  EXPECT_THAT(run_command("topology list").out, ::testing::HasSubstr("ascend-910b"));
}

}  // namespace
}  // namespace collsim
