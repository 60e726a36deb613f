// The NCCL backend's own code, against the doubles of CUDA and NCCL. Nothing here runs on a GPU.

#include <nlohmann/json.hpp>

#include "collsim/replay/job.hpp"
#include "collsim/traces/read_trace.hpp"
#include "replaying.hpp"

namespace collsim::replay {
namespace {

class NcclDouble : public Replaying {
 protected:
  void SetUp() override {
    Replaying::SetUp();
    if (!has_double("nccl")) GTEST_SKIP() << "CUDA or NCCL is not installed";
    setenv("COLLSIM_BACKENDS", COLLSIM_DOUBLES, 1);
    setenv("COLLSIM_TEST_FOLDER", folder.c_str(), 1);
  }
  void TearDown() override {
    unsetenv("COLLSIM_BACKENDS");
    EXPECT_EQ(shell("grep -hs 'broke a rule' log*").out, "");
    Replaying::TearDown();
  }

  int calls_of(std::string_view function, int process) const {
    const std::string log = text_of(fmt::format("log{}", process));
    return static_cast<int>(std::ranges::count_if(
        lines_of(log), [&](std::string_view line) { return line.starts_with(function); }));
  }

  ShellResult trace_with(const std::string& variables, const std::string& flags) const {
    return shell(fmt::format(
        "rm -f log*; {} $COLLSIM replay --trace $TRACE --repetitions 2 -o result.json {}",
        variables, flags));
  }

  /// Two ranks sum 256 and then 1024 floats.
  ShellResult sweep_with(const std::string& fault, const std::string& flags = "") const {
    return shell(fmt::format(
        "COLLSIM_TEST_FAULT='{}' $COLLSIM replay --ranks 2 --collective all_reduce --size 1K 4K "
        "--iterations 2 --deadline 1s -o result.json {}",
        fault, flags));
  }

  /// Three ranks make one call. `flags` start with its collective.
  ShellResult forced(std::string_view flags, int version = 22809) const {
    return shell(fmt::format(
        "rm -f log*; COLLSIM_TEST_NCCL={} $COLLSIM replay --ranks 3 --size 96K --iterations 1 "
        "--repetitions 1 -o result.json --collective {}",
        version, flags));
  }

  void expect_aborted(int process) const {
    EXPECT_EQ(calls_of("ncclCommAbort", process), calls_of("ncclCommInitRankConfig", process));
    EXPECT_EQ(calls_of("ncclCommDestroy", process), 0);
  }
};

TEST_F(NcclDouble, ALargerTraceTakesTheGpusThatAreVisible) {
  for (const char* launch : {"", "--launch serial"}) {
    ASSERT_THAT(shell(fmt::format("COLLSIM_TEST_GPUS=2 $COLLSIM replay --trace $TRACE {} "
                                  "--topology dgx-h100 --repetitions 1 --warmups 1 -o result.json",
                                  launch)),
                Exits(0));
    EXPECT_EQ(saved().job.ranks, 2);
  }
}

TEST_F(NcclDouble, AnotherReleaseThanTheRanksRunIsRefused) {
  EXPECT_THAT(sweep_with("", "--library nccl@2.18"), Exits(2, "the ranks run NCCL 2.28.9"));
  EXPECT_THAT(sweep_with("", "--library nccl@2.28"), Exits(0));
}

TEST_F(NcclDouble, OneThreadRunsEveryCollectiveOnEveryGpuFromOneAllocation) {
  Warnings warnings;
  Job job({}, warnings);
  EXPECT_EQ(job.shape().ranks, 4);
  EXPECT_EQ(job.shape().launch, Launch::serial);
  const std::vector<Probe> probes = every_kind_of_probe();
  const ReplayResult result = job.measure(probes);
  ASSERT_EQ(result.points.size(), probes.size()) << result.failure->message;
  for (const MeasuredPoint& point : result.points) {
    EXPECT_EQ(point.wrong, 0) << name_of(point.collective) << " of " << point.size;
  }
  job.close(warnings);
  // Each GPU has its buffer and the barrier's word, and the timed and the control communicator.
  EXPECT_EQ(calls_of("cudaMalloc", 0), 2 * 4);
  EXPECT_EQ(calls_of("ncclCommInitRankConfig blocking", 0), 4);
  EXPECT_EQ(calls_of("ncclCommInitRankConfig non-blocking", 0), 4);
  EXPECT_EQ(calls_of("ncclCommDestroy", 0), 2 * 4);
}

TEST_F(NcclDouble, ATraceRunsInEveryMode) {
  for (const char* flags : {"", "--graphs", "--launch serial", "--launch serial --graphs",
                            "--set NCCL_COMM_BLOCKING=0", "--set NCCL_COMM_BLOCKING=0 --graphs"}) {
    ASSERT_THAT(trace_with("", flags), Exits(0)) << flags;
    const ReplayResult result = saved();
    EXPECT_EQ(result.points.size(), 11);
    EXPECT_EQ(result.points.at(0).wrong, 0);
    EXPECT_GE(result.step, Seconds(0.041)) << flags;
    EXPECT_EQ(result.job.settings.at("NCCL_LAUNCH_ORDER_IMPLICIT"), "1");
    EXPECT_EQ(calls_of("cudaGraphLaunch", 0) > 0, contains(flags, "--graphs"));
    EXPECT_EQ(calls_of("ncclCommDestroy", 0), calls_of("ncclCommInitRankConfig", 0));
  }
}

TEST_F(NcclDouble, CallsAreChainedWhereNcclWillNotOrderThem) {
  EXPECT_THAT(trace_with("COLLSIM_TEST_NCCL=22105", ""), Exits(0));
  EXPECT_EQ(saved().job.library, "nccl@2.21.5");
  EXPECT_THAT(trace_with("NCCL_LAUNCH_ORDER_IMPLICIT=0", "--graphs --back-to-back"), Exits(0));
}

TEST_F(NcclDouble, ChainedCallsAreRecordedSoThatTheyArePredictedSo) {
  const auto waits = [&] {
    std::size_t count = 0;
    Warnings warnings;
    const Trace trace = read_trace(std::array{folder + "/result.json"}, "", warnings);
    for (const Operation& operation : trace.programs[0].operations) {
      count += operation.after.size();
    }
    return count;
  };
  ASSERT_THAT(trace_with("COLLSIM_TEST_DRIVER=12080", ""), Exits(0));
  EXPECT_EQ(saved().job.settings.at("NCCL_LAUNCH_ORDER_IMPLICIT"), "1");
  const std::size_t overlapped = waits();
  for (const auto& [variables, flags] : {std::pair("COLLSIM_TEST_DRIVER=12080", "--graphs"),
                                         {"COLLSIM_TEST_DRIVER=12020", "--topology dgx-h100"}}) {
    ASSERT_THAT(trace_with(variables, flags), Exits(0, "one after another")) << variables;
    EXPECT_EQ(calls_of("serialised by NCCL", 0), 0);
    EXPECT_GT(waits(), overlapped);
    EXPECT_THAT(shell("$COLLSIM simulate --trace result.json --topology dgx-h100"), Exits(0));
  }
}

TEST_F(NcclDouble, StreamsHaveQueuesOfTheirOwnAndGraphsRegisterNothing) {
  EXPECT_THAT(trace_with("CUDA_DEVICE_MAX_CONNECTIONS=1", "--graphs"), Exits(0, "raised to 32"));
  EXPECT_EQ(calls_of("streams share a queue", 0), 0);
  EXPECT_EQ(calls_of("registered a buffer", 0), 0);
  EXPECT_THAT(forced("all_reduce --graphs --set NCCL_GRAPH_REGISTER=1"),
              Exits(0, "predictions leave out"));
  EXPECT_GT(calls_of("registered a buffer", 0), 0);
}

TEST_F(NcclDouble, AForcedAlgorithmRunsOnEveryRelease) {
  for (const int version : {22304, 22403, 23007}) {
    for (const char* flags :
         {"all_gather --algorithm pat --share-gpus", "alltoall --algorithm direct",
          "reduce_scatter --set NCCL_ALGO=PAT", "broadcast --algorithm chain"}) {
      EXPECT_THAT(forced(flags, version), Exits(0)) << version << " " << flags;
    }
    EXPECT_THAT(
        trace_with(fmt::format("COLLSIM_TEST_NCCL={}", version), "--algorithm tree --back-to-back"),
        Exits(0));
  }
}

TEST_F(NcclDouble, ForcedChannelsReachNvlsAndAForcedProtocolReachesSends) {
  EXPECT_THAT(forced("all_reduce --algorithm nvls --channels 2 --set NCCL_MAX_CTAS=8"), Exits(0));
  EXPECT_GT(calls_of("NVLS on 2 channels", 0), 0);
  EXPECT_THAT(forced("alltoall --protocol ll"), Exits(0));
  EXPECT_GT(calls_of("sent under LL", 0), 0);
  EXPECT_EQ(calls_of("sent under Simple", 0), 0);
}

TEST_F(NcclDouble, WhatCannotBeForcedIsRefusedBeforeAnyCall) {
  EXPECT_THAT(forced("all_reduce --algorithm pat"), Exits(2, "pat cannot run all_reduce"));
  EXPECT_THAT(forced("alltoall --protocol ll128"), Exits(2, "LL or Simple"));
  EXPECT_THAT(forced("all_gather --algorithm pat", 22105), Exits(2, "came with NCCL 2.23"));
  EXPECT_THAT(forced("all_reduce --channels 33", 22403), Exits(2, "at most 32 channels"));
  EXPECT_THAT(forced("all_reduce --algorithm nvls_tree", 22105), Exits(2, "several nodes"));
  EXPECT_THAT(trace_with("", "--algorithm rnig"), Exits(2, "Did you mean 'ring'"));
}

TEST_F(NcclDouble, AResultIsComparedAsItsFlagsAreSimulated) {
  for (const char* flags : {"all_reduce --algorithm nvls --channels 1", "alltoall --protocol ll",
                            "all_reduce --algorithm tree --protocol ll128 --channels 2"}) {
    ASSERT_THAT(forced(flags), Exits(0)) << flags;
    const auto figure = [&](const std::string& line, const char* table, const char* key) {
      const ShellResult run = shell("$COLLSIM " + line + " --topology dgx-h100 --json");
      EXPECT_THAT(run, Exits(0));
      return nlohmann::json::parse(run.out).at(table).at(0).at(key).get<double>();
    };
    EXPECT_EQ(figure("compare result.json", "points", "predicted_us"),
              figure(fmt::format("simulate --gpus-per-node 3 --size 96K --collective {}", flags),
                     "results", "time_us"))
        << flags;
  }
}

TEST_F(NcclDouble, AStepIsSimulatedAlikeFromTheFlagsAndFromWhatItsReplaySet) {
  const std::string flags = "--algorithm tree --protocol ll128 --channels 1";
  ASSERT_THAT(trace_with("", flags + " --back-to-back"), Exits(0));
  const ReplayResult result = saved();
  std::string variables;
  for (const auto& [name, value] : result.job.settings) {
    if (name.starts_with("NCCL_")) variables += fmt::format(" --set '{}={}'", name, value);
  }
  const auto step_under = [&](const std::string& choice) {
    const ShellResult run =
        shell("$COLLSIM simulate --trace result.json --topology dgx-h100 --csv " + choice);
    EXPECT_THAT(run, Exits(0));
    return run.out;
  };
  EXPECT_EQ(step_under(flags), step_under(variables));
  EXPECT_NE(step_under(flags), step_under(""));
}

TEST_F(NcclDouble, OlderGpusSumBytesInPlaceOfFloat8) {
  EXPECT_THAT(shell("COLLSIM_TEST_CAPABILITY=8 $COLLSIM replay --collective all_reduce --size 1K "
                    "--dtype fp8 --iterations 1 -o result.json"),
              Exits(0, "FP8"));
}

TEST_F(NcclDouble, RanksFindEachOtherUnderTorchrunAndSrunWithoutMpi) {
  for (const char* place :
       {"RANK=$r LOCAL_RANK=$r WORLD_SIZE=3 LOCAL_WORLD_SIZE=3 MASTER_PORT=1",
        "SLURM_PROCID=$r SLURM_LOCALID=$r SLURM_STEP_NUM_TASKS=3 SLURM_STEP_TASKS_PER_NODE=3"}) {
    const ShellResult run = shell(fmt::format(
        "for r in 2 1 0; do {} $COLLSIM replay --collective gather --size 3K --iterations 1 --csv "
        "-o result.json & ids+=($!); done; for id in ${{ids[@]}}; do wait $id || exit; done; "
        "! ls .collsim-* 2>/dev/null",
        place));
    EXPECT_THAT(run, Exits(0));
    EXPECT_EQ(split(run.out, "\n").size(), 2);
    EXPECT_EQ(saved().job.ranks, 3);
  }
}

TEST_F(NcclDouble, ARankThatNeverStartsIsNamed) {
  EXPECT_THAT(shell("RANK=0 LOCAL_RANK=0 WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 $COLLSIM replay "
                    "--collective gather --size 1K --start-deadline 2s -o result.json"),
              Exits(3, "rank 1 did not join within 2 s"));
}

TEST_F(NcclDouble, RanksShareAGpuOnlyAsHostsOfTheirOwn) {
  const std::string line =
      "COLLSIM_TEST_GPUS=1 $COLLSIM replay --ranks 2 --collective all_reduce --size 1K "
      "--iterations 1 -o result.json";
  EXPECT_THAT(shell(line), Exits(2, "rank 1 would share a GPU"));
  EXPECT_THAT(shell(line + " --share-gpus"), Exits(0));
  EXPECT_EQ(saved().job.hosts.size(), 2);
}

TEST_F(NcclDouble, RefusalsSayWhatIsLacking) {
  const std::string line = "$COLLSIM replay --collective all_reduce -o result.json --size ";
  EXPECT_THAT(shell("COLLSIM_TEST_GPUS=0 " + line + "1K"), Exits(3, "no GPU can be used"));
  EXPECT_THAT(shell(line + "1K 4G"), Exits(2, "rank 0 needs 8 GiB of buffers, and has 4 GiB free"));
}

TEST_F(NcclDouble, WrongDataInATraceIsCounted) {
  EXPECT_THAT(trace_with("COLLSIM_TEST_FAULT='corrupt 1 4096'", "--back-to-back"), Exits(1));
  EXPECT_EQ(saved().points.at(0).wrong, 1);
  EXPECT_EQ(saved().wrong(), 1);
}

TEST_F(NcclDouble, AnAsynchronousErrorAbortsEveryRank) {
  EXPECT_THAT(sweep_with("async 1 1024"),
              Exits(3, "rank 1 (process", "remote process exited", "all_reduce of 4 KiB"));
  EXPECT_EQ(saved().points.size(), 1);
  expect_aborted(0);
  expect_aborted(1);
}

TEST_F(NcclDouble, AnErrorInsideAGroupAndACaptureStillAborts) {
  EXPECT_THAT(sweep_with("error 0 1024 2", "--graphs"),
              Exits(3, "rank 0 (process", "ncclAllReduce"));
  expect_aborted(0);
  expect_aborted(1);
}

TEST_F(NcclDouble, AKernelThatNeverEndsIsAbortedAtTheDeadline) {
  EXPECT_THAT(sweep_with("hang 1 1024 2", "--graphs"),
              Exits(3, "nothing moved for 1 s", "all_reduce of 4 KiB"));
  expect_aborted(0);
  expect_aborted(1);
}

TEST_F(NcclDouble, TheSurvivorOfADeathAborts) {
  EXPECT_THAT(sweep_with("kill 0 1024"), Exits(3, "rank 0 (process", "died"));
  expect_aborted(1);
}

TEST_F(NcclDouble, AFirstCommunicatorThatNeverFormsIsAborted) {
  EXPECT_THAT(sweep_with("absent 1 0", "--start-deadline 2s"), Exits(3, "forming communicators"));
  expect_aborted(0);
}

TEST_F(NcclDouble, ACallThatNeverReturnsIsLeftByExitingNotAbortedFromAnotherThread) {
  EXPECT_THAT(sweep_with("block 1 1024"), Exits(3, "all_reduce of 4 KiB"));
  expect_aborted(0);
  EXPECT_EQ(calls_of("ncclCommAbort", 1), 0);
}

}  // namespace
}  // namespace collsim::replay
