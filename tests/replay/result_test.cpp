#include "collsim/core/json_reader.hpp"
#include "collsim/measurements/read_measurements.hpp"
#include "collsim/traces/read_trace.hpp"
#include "replaying.hpp"
#include "trace_summary.hpp"

namespace collsim::replay {
namespace {

using Results = Replaying;

TextFile frozen_sweep() {
  return read_text_file(source_path("tests/replay/version1.json"));
}

TEST_F(Results, AVersionOneSweepBecomesRunsWithoutItsWrongPoint) {
  Warnings warnings;
  const auto runs = read_measurements(frozen_sweep(), "", warnings);
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(runs[0].nodes, 2);
  EXPECT_EQ(runs[0].gpus_per_node, 4);
  EXPECT_EQ(runs[0].library, "nccl@2.28.9");
  EXPECT_EQ(runs[0].launch, Launch::graph);
  EXPECT_EQ(runs[0].settings.at("NCCL_ALGO"), "ring");
  ASSERT_EQ(runs[0].samples.size(), 2);
  EXPECT_EQ(runs[0].samples[1].size, 256 * MiB);
  EXPECT_DOUBLE_EQ(in_microseconds(runs[0].samples[1].time), 2700);
  EXPECT_EQ(runs[1].gpus_per_node, 1);
  EXPECT_EQ(runs[1].root, 1);
  EXPECT_THAT(warnings, ::testing::ElementsAre(::testing::HasSubstr("did not finish: rank 5"),
                                               ::testing::HasSubstr("wrong data")));
}

TEST_F(Results, AreWrittenAsTheyAreRead) {
  const ReplayResult result = read_result(frozen_sweep());
  const std::string text = write_result(result);
  EXPECT_EQ(read_result({"again", text}).job, result.job);
  EXPECT_EQ(text.substr(text.find("\"points\"")),
            frozen_sweep().text.substr(frozen_sweep().text.find("\"points\"")));
}

TEST_F(Results, OfALaterVersionAreRefusedByBothReaders) {
  const std::string later =
      "sed '0,/\"version\": 1/s//\"version\": 2/' ${TRACE%/*}/version1_trace.json";
  EXPECT_THAT(shell(later + " >r; $COLLSIM diff r r"), Exits(2, "r:2", "Upgrade"));
  EXPECT_THAT(shell("$COLLSIM trace info r"), Exits(2, "r:2", "Upgrade"));
}

TEST_F(Results, OfATraceAreReadByEveryCommandAsTransitWithoutWait) {
  ASSERT_THAT(shell("cp ${TRACE%/*}/version1_trace.json a; cp a b"), Exits(0));
  const auto first_point = [&](const std::string& line) {
    return JsonValue::parse({"out", shell("$COLLSIM " + line + " --json").out})
        .at("points")
        .items()
        .at(0);
  };
  EXPECT_NEAR(first_point("compare a --topology pcie-gen4").at("measured_us").number(), 400, 1e-6);
  EXPECT_NEAR(first_point("diff a b").at("new_us").number(), 400, 1e-6);
  EXPECT_THAT(
      shell("for k in 2 8 32; do sed s/1048576/$((k << 20))/\\;s/:400.0/:$((k * 380))/ a >a$k; "
            "done; $COLLSIM calibrate a a2 a8 a32 --topology pcie-gen4 -o profile.json"),
      Exits(0));
  EXPECT_LE(shell("$COLLSIM diagnose a --topology pcie-gen4").status, 1);
  Warnings warnings;
  const auto runs = read_measurements(read_text_file(folder + "/a"), "", warnings);
  EXPECT_TRUE(runs.at(0).is_kernel_time);
  EXPECT_EQ(runs.at(0).algorithm, "ring");
}

TEST(TraceSummary, AnMpiSendThatReturnsEarlyIsNotTakenForTransit) {
  const auto part = [](int rank, OperationKind kind) {
    return Program{.ranks = {rank},
                   .streams = {{}},
                   .operations = {{.kind = kind, .communication = {.size = 8, .peer = 1 - rank}}}};
  };
  const Plan plan =
      plan_trace({.ranks = 2,
                  .groups = {{"all", {{0, 1}}}},
                  .programs = {part(0, OperationKind::send), part(1, OperationKind::receive)}},
                 BackendKind::mpi, false);
  // The receiver waits from 1 s. The sender comes at 4 s and returns at once.
  std::vector<Timings> repetitions;
  for (const double arrival : {6, 7, 20}) {
    repetitions.push_back({{Seconds(4.5), Seconds(arrival)},
                           {{Seconds(4), Seconds(4.5)}, {Seconds(1), Seconds(arrival)}}});
  }
  const JobShape job{.backend = BackendKind::mpi, .ranks = 2, .hosts = {{"a", {0}}, {"b", {1}}}};
  const ReplayResult result = summarise_trace(plan, job, repetitions, {});
  EXPECT_EQ(result.points.at(0).time, Seconds(3));
  EXPECT_EQ(result.points.at(0).wait, Seconds(3));
  EXPECT_EQ(result.points.at(0).nodes, 2);
  EXPECT_EQ(result.step, Seconds(7));
  EXPECT_EQ(result.trace->programs[0].operations[0].duration, Seconds(3));
  EXPECT_EQ(result.trace->programs[1].operations[0].duration, Seconds(6));
}

}  // namespace
}  // namespace collsim::replay
