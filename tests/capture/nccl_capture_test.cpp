// The plugin against tests/capture/nccl_double.cpp. None of this runs NCCL, or needs a GPU.

#include "capture/jobs.hpp"

namespace collsim {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class NcclCapture : public WithJobs {
 protected:
  void SetUp() override {
    WithJobs::SetUp();
    if (!is_built("capture_nccl_double")) GTEST_SKIP() << "NCCL's header is not installed";
  }

  ShellResult run_threads(int version, std::string_view scenario) const {
    return shell(fmt::format("collsim capture -o out --library nccl -- capture_nccl_double {} {}",
                             version, scenario));
  }

  ShellResult run_processes(int version, std::string_view scenario, std::string_view variables = "",
                            std::string_view flags = "") const {
    return shell(fmt::format(
        "{} collsim capture -o out --overwrite --library nccl {} -- sh -c 'for rank in 3 2 1 0; do "
        "RANK=$rank WORLD_SIZE=4 capture_nccl_double {} {} || failed=1; done; exit ${{failed:-0}}'",
        variables, flags, version, scenario));
  }

  /// Rank 0's time for each call, in whole microseconds. 0 where it has none.
  std::vector<std::int64_t> times(std::string_view name = "out") const {
    std::vector<std::int64_t> all;
    const Trace trace = read(name);
    for (const Operation& operation : trace.programs[0].operations) {
      if (operation.kind == OperationKind::compute) continue;
      all.push_back(std::llround(in_microseconds(operation.duration.value_or(Seconds()))));
    }
    return all;
  }

  /// The scenario's letters, with a dot for each call without a time and ? for a wrong time.
  std::string timed(std::string letters, std::string_view name = "out") const {
    std::erase(letters, '-');
    const std::vector<std::int64_t> found = times(name);
    for (int i = 0; i < std::ssize(letters); ++i) {
      if (found.at(i) != 50 + 10 * i) letters[i] = found[i] == 0 ? '.' : '?';
    }
    return letters;
  }

  static auto is_the_step() {
    return ::testing::UnorderedElementsAre(
        "all_reduce 4194304 on 0,1,2,3", "all_gather 4096 on 0,2", "all_gather 4096 on 1,3",
        "alltoall 4096 on 0,1,2,3", "send 100 0>2", "send 100 2>0", "send 100 1>3", "send 100 3>1",
        "reduce_scatter 4096 on 0,1,2,3", "reduce_scatter 4096 on 0,1,2,3");
  }
};

class NcclVersions : public NcclCapture, public ::testing::WithParamInterface<int> {};

TEST_P(NcclVersions, RecordAProcessForEachGpu) {
  ASSERT_THAT(run_processes(GetParam(), "step"), ExitsWith(0));
  const Trace trace = read();
  EXPECT_THAT(call_lines(trace), is_the_step());
  EXPECT_EQ(trace.library, std::string("nccl@2.") + (std::array{"23.4", "25.1", "26.5", "27.7",
                                                                "28.9"}[GetParam() - 1]));
  EXPECT_EQ(list_calls(trace).front().calls.front().measured_transit.has_value(), GetParam() >= 3);
}

TEST_P(NcclVersions, RecordOneProcessWithFourGpus) {
  ASSERT_THAT(run_threads(GetParam(), "step"), ExitsWith(0));
  EXPECT_THAT(call_lines(read()), is_the_step());
}

INSTANTIATE_TEST_SUITE_P(Interfaces, NcclVersions, ::testing::Range(1, 6));

TEST_F(NcclCapture, TakesTimesFromTheGpusOwnClocks) {
  for (const int version : {4, 5}) {
    shell("rm -rf out");
    ASSERT_THAT(run_threads(version, "step"), ExitsWith(0));
    const Trace trace = read();
    std::vector<std::int64_t> transits;
    for (const CallSeries& series : list_calls(trace)) {
      for (const TraceCall& call : series.calls) {
        transits.push_back(std::llround(in_microseconds(*call.measured_transit) * 1000));
      }
    }
    // After the all-to-all, channel 0 is passed over, and channel 1 starts a nanosecond later.
    EXPECT_THAT(transits, ElementsAre(470'000, 60'000, 29'999, 29'999, 40'000, 8000, 8000, 40'000,
                                      8000, 8000));
    EXPECT_NEAR(in_microseconds(trace.programs[3].start), 30, 1e-6);
    const Operation& pause = trace.programs[0].operations[1];
    EXPECT_EQ(pause.kind, OperationKind::compute);
    EXPECT_NEAR(in_microseconds(*pause.duration), 500, 1e-6);
    EXPECT_EQ(trace.programs[0].operations[2].communication.data_type,
              version == 5 ? DataType::bfloat16 : DataType::int8);
  }
}

TEST_F(NcclCapture, GivesEachCallItsOwnTimeThoughTheWorkCountersAreOutOfStep) {
  for (const int version : {4, 5}) {
    for (const auto& [letters, expected] : {std::pair("RaRRARRaRAR", "RaRRARRaRAR"),
                                            {"-RaRRARRaRAR", "RaRRARRaRAR"},
                                            // The last call's time is never fetched.
                                            {"rarrRrrr", "rarrRrr."},
                                            {"ArRArrRRR", "ArRArrRRR"}}) {
      const ShellResult run = run_processes(version, std::string("calls:") + letters);
      EXPECT_EQ(timed(letters), expected) << version;
      EXPECT_EQ(run.err.find("those of earlier calls (4)") != std::string::npos,
                std::string_view(expected).ends_with('.'));
    }
  }
}

TEST_F(NcclCapture, BelievesNoStaleTimeOnceTheGpuHasWrappedAroundItsRecord) {
  std::string letters;
  for (int i = 0; i < 70; ++i) letters += "ArR";
  ASSERT_THAT(run_processes(5, "calls:" + letters), ExitsWith(0, "those of earlier calls"));
  const std::string found = timed(letters);
  EXPECT_EQ(std::ranges::count(found, '?'), 0) << found;
  EXPECT_EQ(std::ranges::count(found, 'R'), 70);
  EXPECT_EQ(std::ranges::count(found, 'A'), 70);
}

TEST_F(NcclCapture, FollowsEachReleasesCounters) {
  ASSERT_THAT(run_processes(3, "calls:RaRr"), ExitsWith(0, "those of earlier calls (8)"));
  EXPECT_THAT(times(), ElementsAre(::testing::_, ::testing::_, 0, 0));
  ASSERT_THAT(run_processes(5, "calls:arr", "COLLSIM_TEST_NCCL=23102"), ExitsWith(0));
  EXPECT_EQ(timed("arr"), "arr");
  EXPECT_THAT(run_processes(2, "calls:RR"), ExitsWith(0, "which NCCL gives from 2.26 (8)"));
}

// collsim 0.1.0's plugin wrote these logs under the double, for the scenarios that they are named
// by.
TEST_F(NcclCapture, UntanglesTheStaleTimesInLogsOfVersion1OrDropsThem) {
  for (const auto& [name, letters, expected] :
       {std::tuple("merged", "RaRRaRRRR", "RaRRaRR.."), {"apart", "-RaRRaRrRRa", "RaRRaR..Ra"}}) {
    const std::string path = source_path(fmt::format("tests/capture/stale-{}.capture", name));
    EXPECT_EQ(timed(letters, path), expected);
    EXPECT_THAT(read(path).notes, Contains(HasSubstr("those of earlier calls (8)")));
  }
}

TEST_F(NcclCapture, TimesBroadcastsWhereNcclWouldHideThem) {
  ASSERT_THAT(run_processes(5, "calls:bRb", "COLLSIM_TEST_NCCL=23007"), ExitsWith(0));
  EXPECT_EQ(timed("bRb"), "bRb");
  const std::string merging = "COLLSIM_TEST_NCCL=23007 NCCL_ALLGATHERV_ENABLE=1";
  EXPECT_THAT(run_processes(5, "calls:bRb", merging), ExitsWith(0, "have no times (8)"));
  EXPECT_THAT(run_processes(5, "graph:broadcast", merging), ExitsWith(0, "no replay reported"));
}

TEST_F(NcclCapture, LeavesGraphsAsFastAsTheyAreAndSaysWhatThatHides) {
  for (int version = 1; version <= 5; ++version) {
    const char* said = version < 4 ? "only if they use the network (4)" : "copy-engine ones (4)";
    const ShellResult run = run_processes(version, "graph:local");
    ASSERT_THAT(run, ExitsWith(0, said, version < 3 ? "from 2.26" : "not to slow CUDA graphs"));
    EXPECT_THAT(run.out, ::testing::Not(HasSubstr("host callback"))) << version;
    EXPECT_EQ(call_lines(read()).size(), 2) << version;
    EXPECT_THAT(read().notes, Contains(HasSubstr(said)));
  }
  const ShellResult run = run_processes(5, "graph:network");
  EXPECT_THAT(times(), ElementsAre(100, 0, 0, 0));
  EXPECT_THAT(run.err, ::testing::Not(HasSubstr("no replay reported")));
}

TEST_F(NcclCapture, GoesOnTimingAfterAGraphWithoutCalls) {
  EXPECT_EQ(run_processes(5, "graph:compute").err, "");
  EXPECT_THAT(times(), ElementsAre(100, 200));
}

TEST_F(NcclCapture, TimesEachReplayOfAGraphIfAskedTo) {
  for (const int version : {4, 5}) {
    const ShellResult run = run_processes(version, "graph:local", "", "--time-graphs");
    EXPECT_THAT(run.out, HasSubstr("host callback"));
    EXPECT_EQ(run.err, "");
    EXPECT_THAT(times(), ElementsAre(100, 30, 30, 200));
  }
  EXPECT_THAT(run_processes(5, "graph:symmetric", "", "--time-graphs"),
              ExitsWith(0, "copy-engine ones (4)"));
  EXPECT_THAT(run_processes(5, "step"), ExitsWith(0, "that the capture slowed"));
}

TEST_F(NcclCapture, KeepsCallsWhoseKernelIsNotReported) {
  ASSERT_THAT(run_threads(5, "symmetric"), ExitsWith(0));
  const Trace trace = read();
  EXPECT_THAT(call_lines(trace),
              ElementsAre("all_reduce 4096 on 0,1,2,3", "broadcast 400 from 1 on 0,1,2,3",
                          "all_gather 1024 on 0,1,2,3"));
  EXPECT_THAT(trace.notes, Contains(HasSubstr("have no times (4)")));
}

TEST_F(NcclCapture, OutlivesAnAbortAndBeingUnloaded) {
  ASSERT_THAT(run_processes(5, "abort"), ExitsWith(0));
  const Trace trace = read();
  EXPECT_THAT(call_lines(trace),
              ElementsAre("all_reduce 4096 on 0,1,2,3", "broadcast 400 from 1 on 0,1,2,3"));
  EXPECT_THAT(trace.notes, Contains(HasSubstr("never ended")));
}

TEST_F(NcclCapture, ShowsWhereAKilledJobHung) {
  EXPECT_THAT(run_processes(4, "kill"), ExitsWith(3));
  const Trace trace = read();
  EXPECT_THAT(call_lines(trace), ElementsAre("all_reduce 4096 on 0,1,2,3"));
  EXPECT_THAT(trace.notes, Contains(HasSubstr("ranks 0-2 breaks off in all_reduce of 4 KiB")));
  EXPECT_THAT(trace.notes, Contains(HasSubstr("rank 3 breaks off outside any call")));
}

TEST_F(NcclCapture, IsNotClosedByAForkedChild) {
  ASSERT_THAT(run_processes(5, "fork"), ExitsWith(0));
  EXPECT_EQ(call_lines(read()).size(), 2);
}

TEST_F(NcclCapture, LosesNothingOfALongRecordFromSeveralThreads) {
  ASSERT_THAT(run_threads(5, "flood1000"), ExitsWith(0));
  EXPECT_EQ(call_lines(read()).size(), 1001);
}

TEST_F(NcclCapture, LetsTheJobRunWhereItCannotRecord) {
  const std::string plugin = fmt::format(
      "NCCL_PROFILER_PLUGIN='{}/lib/collsim/libcollsim-capture-nccl.so'", COLLSIM_BUILD_DIR);
  EXPECT_THAT(shell(plugin + " capture_nccl_double 5 step"), ExitsWith(0));
  EXPECT_THAT(shell(plugin + " COLLSIM_CAPTURE_DIR=.out/below capture_nccl_double 5 step"),
              ExitsWith(0, "The job goes on"));
  EXPECT_THAT(shell("ulimit -f 64; " + plugin +
                    " COLLSIM_CAPTURE_DIR=small capture_nccl_double 5 flood1000"),
              ExitsWith(0, "The job goes on"));
}

}  // namespace
}  // namespace collsim
