#include "collsim/replay/plan/plan.hpp"

#include "collsim/traces/read_trace.hpp"
#include "dice.hpp"
#include "replaying.hpp"

namespace collsim::replay {
namespace {

using ::testing::ElementsAre;

class Planning : public Replaying {
 protected:
  Plan plan_of(int ranks, std::string_view programs, bool is_back_to_back = false) const {
    const std::string path = folder + "/trace.json";
    write_file(path, fmt::format(R"({{"format": "collsim-trace", "version": 1, "ranks": {},
                                     "groups": {{"a": "all", "b": "all"}}, "programs": [{}]}})",
                                 ranks, programs));
    Warnings warnings;
    return plan_trace(read_trace({&path, 1}, "", warnings), BackendKind::nccl, is_back_to_back);
  }

  static std::vector<std::string> issued_by(const Plan& plan, int rank) {
    std::vector<std::string> names;
    for (const Batch& batch : plan.batches) {
      if (batch.rank != rank || batch.transfers.empty()) continue;
      names.push_back(plan.communicators[batch.transfers[0].communicator].group);
    }
    return names;
  }
};

TEST_F(Planning, OppositeOrderOnOneStreamIsRefusedBeforeAnyBackendIsSought) {
  write_file(folder + "/opposite.json", opposite_order_trace);
  for (const char* flags : {"--dry-run", "-o result.json"}) {
    EXPECT_THAT(
        shell(fmt::format("COLLSIM_BACKENDS=. $COLLSIM replay --trace opposite.json {}", flags)),
        Exits(2, "cycle", "rank 0, operation 1", "rank 1, operation 1", "'a'", "'b'"));
  }
}

TEST_F(Planning, OppositeOrderOnTwoStreamsIsIssuedInOneOrder) {
  const Plan plan = plan_of(2, R"(
    {"ranks": 0, "operations": [{"op": "compute", "duration": "1ms"},
                                {"op": "barrier", "group": "a"},
                                {"op": "barrier", "group": "b", "stream": "side"}]},
    {"ranks": 1, "operations": [{"op": "barrier", "group": "a"},
                                {"op": "barrier", "group": "b", "stream": "side"}]})");
  EXPECT_THAT(issued_by(plan, 0), ElementsAre("b", "a"));
  EXPECT_THAT(issued_by(plan, 1), ElementsAre("b", "a"));
  EXPECT_TRUE(plan.overlaps_communicators);
}

TEST_F(Planning, OppositeOrderInsideAGroupIsRefused) {
  EXPECT_THAT(
      [&] {
        plan_of(2, R"(
    {"ranks": 0, "operations": [{"op": "barrier", "group": "a", "joins_next": true},
                                {"op": "barrier", "group": "b"}]},
    {"ranks": 1, "operations": [{"op": "barrier", "group": "b", "joins_next": true},
                                {"op": "barrier", "group": "a"}]})");
      },
      RefusesWith("could hang", "rank 0, operation 0", "rank 1, operation 0"));
}

TEST_F(Planning, ACommunicatorsCallsKeepTheirOrderAcrossStreams) {
  EXPECT_THAT(
      [&] {
        plan_of(2, R"({"ranks": "all", "operations": [
                      {"op": "all_reduce", "size": 4, "after": "second"},
                      {"op": "all_reduce", "size": 8, "stream": "side", "id": "second"}]})");
      },
      RefusesWith("could hang"));
}

TEST_F(Planning, AGroupMayWaitForWhatItsPeerPassesOn) {
  const Plan plan = plan_of(3, R"(
    {"ranks": 0, "operations": [{"op": "send", "peer": 1, "size": 4, "joins_next": true},
                                {"op": "send", "peer": 2, "size": 4}]},
    {"ranks": 1, "operations": [{"op": "receive", "peer": 0, "size": 4},
                                {"op": "send", "peer": 2, "size": 4}]},
    {"ranks": 2, "operations": [{"op": "receive", "peer": 1, "size": 4},
                                {"op": "receive", "peer": 0, "size": 4}]})");
  EXPECT_EQ(plan.batches.size(), 5);
  EXPECT_NO_THROW(check_plan_fits(plan, 3, false));
  EXPECT_THAT([&] { check_plan_fits(plan, 3, true); }, RefusesWith("--launch process"));
  EXPECT_THAT([&] { check_plan_fits(plan, 4, false); }, RefusesWith("3 ranks", "job has 4"));
}

TEST_F(Planning, ASendToOneselfMeetsItsReceiveOnAnotherStreamInOneStep) {
  const Plan plan = plan_of(1, R"({"ranks": 0, "operations": [
    {"op": "send", "peer": 0, "size": 4}, {"op": "receive", "peer": 0, "size": 4, "stream": "b"}]})");
  ASSERT_EQ(plan.batches.size(), 2);
  EXPECT_EQ(plan.batches[0].step, plan.batches[1].step);
}

TEST_F(Planning, BackToBackDropsComputeAndKeepsWhatItCarried) {
  const Plan plan = plan_of(1, R"({"ranks": 0, "start": "1s", "operations": [
    {"op": "barrier", "group": "a", "id": "first"},
    {"op": "compute", "duration": "5ms", "stream": "work", "after": "first"},
    {"op": "compute", "duration": "5ms", "stream": "work", "id": "last"},
    {"op": "barrier", "group": "b", "stream": "side", "after": "last"}]})",
                            /*is_back_to_back=*/true);
  ASSERT_EQ(plan.batches.size(), 2);
  EXPECT_THAT(plan.batches[1].after, ElementsAre(0));
}

TEST_F(Planning, UnrecordedRanksMakeTheirPartOfEachCall) {
  const Plan plan = plan_of(3, R"({"ranks": 1, "operations": [
    {"op": "alltoall", "splits": [4, 8, 12]},
    {"op": "send", "peer": 2, "size": 4, "joins_next": true}, {"op": "receive", "peer": 2, "size": 4}]})");
  EXPECT_EQ(issued_by(plan, 0).size(), 1);
  EXPECT_EQ(issued_by(plan, 2).size(), 2);
  EXPECT_THAT(plan.transfer(plan.calls[0].parts[2]).receive_splits, ElementsAre(8, 12, 8));
}

TEST_F(Planning, ACallWithoutASizeIsRefused) {
  EXPECT_THAT(
      [&] { plan_of(2, R"({"ranks": "all", "operations": [{"op": "reduce", "size": null}]})"); },
      RefusesWith("operation 0 (reduce", "no size"));
}

TEST_F(Planning, ADryRunCountsMemoryWithoutABackend) {
  const std::string line =
      "COLLSIM_BACKENDS=. $COLLSIM replay --dry-run --ranks 8 --collective all_gather --size ";
  // The whole buffer, one rank's piece, and the 512 bytes that every rank has.
  EXPECT_THAT(shell(line + "8G --json").out, ::testing::HasSubstr(std::to_string(9 * GiB + 512)));
  EXPECT_THAT(shell(line + "8G --memory 8G"), Exits(2, "needs 9 GiB", "limit of 8 GiB"));
  EXPECT_THAT(shell(line + "8G --backend mpi"), Exits(2, "more elements than MPI's int counts"));
}

TEST_F(Planning, AMissingBackendSaysWhatToInstall) {
  const std::string line =
      "COLLSIM_BACKENDS=. $COLLSIM replay --collective reduce --size 8 -o result.json --backend ";
  EXPECT_THAT(shell(line + "mpi"), Exits(3, "libopenmpi-dev"));
  EXPECT_THAT(shell(line + "nccl"), Exits(3, "libnccl-dev"));
  EXPECT_THAT(shell("ldd $COLLSIM | grep -ciE 'mpi|nccl|cuda'").out, "0\n");
}

TEST_F(Planning, AnInstalledProgramFindsItsBackend) {
  for (const char* place : {"libexec", "lib"}) {
    EXPECT_THAT(
        shell(fmt::format(
            "rm -rf bin lib*; mkdir -p bin {0}/collsim; cp $COLLSIM bin; "
            "B={0}/collsim/collsim-replay-nccl; printf '#!/bin/sh\\nexit 127' >$B; chmod +x $B; "
            "bin/collsim replay --collective reduce --size 8 -o result.json",
            place)),
        Exits(3, "that the nccl backend needs is missing"));
  }
}

TEST_F(Planning, AnUnwritableResultIsRefusedAtOnce) {
  EXPECT_THAT(shell("$COLLSIM replay --collective reduce --size 8 -o absent/result.json"),
              Exits(2, "cannot be written"));
}

/// Calls that all ranks list in one order, on random streams behind random compute.
Trace random_trace(Dice& dice) {
  Trace trace{.ranks = 4, .groups = {{"all", {{0, 1, 2, 3}}}, {"some", {{3, 1, 0}}}}};
  for (int rank = 0; rank < 4; ++rank) {
    trace.programs.push_back({.ranks = {rank}, .streams = {{"a"}, {"b"}, {"c"}}});
  }
  const auto add = [&](int rank, OperationKind kind, const Communication& call) {
    std::vector<Operation>& operations = trace.programs[rank].operations;
    operations.push_back({.stream = dice.below(3), .duration = microseconds(dice.below(3))});
    operations.push_back({kind, "", dice.below(3), {dice.below(operations.size())}, {}, {}, call});
  };
  for (int call = 0; call < 30; ++call) {
    const Bytes size = dice.below(5000);
    const int from = dice.below(4);
    const int to = (from + 1 + dice.below(3)) % 4;
    if (const int group = dice.below(3); group < 2) {
      for (const int rank : trace.groups[group].communicators[0]) {
        add(rank, OperationKind::collective, {group, Collective::all_gather, size});
      }
    } else {
      add(from, OperationKind::send, {.size = size, .peer = to});
      add(to, OperationKind::receive, {.size = size, .peer = from});
    }
  }
  return trace;
}

TEST(Plans, IssueEachCallInOneStepAndKeepStreamsBuffersApart) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    const Plan plan = plan_trace(random_trace(dice), BackendKind::nccl, seed % 2 == 0);
    ASSERT_EQ(plan.calls.size(), 30);
    EXPECT_TRUE(std::ranges::is_sorted(plan.batches, {}, &Batch::step));
    for (const PlanCall& call : plan.calls) {
      for (const TransferAt part : call.parts) {
        const Batch& batch = plan.batches[part.batch];
        EXPECT_EQ(batch.step, plan.batches[call.parts[0].batch].step);
        EXPECT_THAT(batch.after, ::testing::Each(::testing::Lt(part.batch)));
        const Transfer& own = plan.transfer(part);
        const Bytes end = own.send_offset + own.send_size();
        EXPECT_LE(own.receive_offset + own.receive_size(), own.send_offset);
        EXPECT_LE(end, plan.memory[batch.rank]);
        for (const Batch& other : plan.batches) {
          if (other.rank != batch.rank || other.stream <= batch.stream) continue;
          for (const Transfer& later : other.transfers) EXPECT_LE(end, later.receive_offset);
        }
      }
    }
  }
}

}  // namespace
}  // namespace collsim::replay
