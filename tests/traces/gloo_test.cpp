// The files in pytorch-2.16 are PyTorch's own, from jobs on CPUs, with host names and paths
// replaced. Those of DDP are of tests/replay/gpu/ddp_job.py.

#include <set>

#include "format_support.hpp"
#include "readers/formats.hpp"

namespace collsim::format_tests {
namespace {

using namespace ::testing;

using Gloo = FormatTest;

std::string real_output(const std::string& name) {
  return source_path("tests/traces/pytorch-2.16/" + name);
}

const Communication& first_call_of(const Trace& trace, int rank, Collective collective) {
  for (const Operation& operation : trace.programs.at(rank).operations) {
    if (operation.kind == OperationKind::collective &&
        operation.communication.collective == collective) {
      return operation.communication;
    }
  }
  throw std::out_of_range(std::string(name_of(collective)));
}

/// Whether a host thread waits for each collective of the program.
bool host_awaits_every_call(const Program& program) {
  std::set<int> awaited;
  for (const Operation& operation : program.operations) {
    if (operation.name == "synchronise")
      awaited.insert(operation.after.begin(), operation.after.end());
  }
  for (int i = 0; i < std::ssize(program.operations); ++i) {
    if (program.operations[i].kind == OperationKind::collective && !awaited.contains(i))
      return false;
  }
  return true;
}

TEST_F(Gloo, AProfileOfDdpHasTheJobsCallsAndItsWaits) {
  const Trace trace = trace_at(real_output("ddp"));
  // Two layers of 256 by 256 floats, and pieces of 1,024 elements.
  const std::vector<std::string> step{"all_reduce 524288 on 0,1,2,3", "all_gather 16384 on 0,1,2,3",
                                      "reduce_scatter 32768 on 0,1,2,3",
                                      "broadcast 24576 on 0,1,2,3", "alltoall 16384 on 0,1,2,3"};
  std::vector<std::string> steps = step;
  steps.insert(steps.end(), step.begin(), step.end());
  EXPECT_EQ(calls_in(trace), steps);
  EXPECT_THAT(trace, has_note("Gloo, which is not modelled"));
  for (const Program& program : trace.programs) EXPECT_TRUE(host_awaits_every_call(program));
}

TEST_F(Gloo, OnlyTheFlightRecorderNamesSubgroups) {
  EXPECT_THAT(calls_in(trace_at(real_output("ddp-subgroups-pickle"))),
              AllOf(Contains("all_reduce 524288 on 0,1,2,3").Times(5),
                    Contains("all_reduce 2048 on 0,1").Times(5),
                    Contains("all_reduce 2048 on 2,3").Times(5)));
  EXPECT_THAT(reading(real_output("ddp-subgroups-profile")),
              RefusesWith("rank2.pt.trace.json", "2 of the 4 ranks", "Flight Recorder"));
}

// Three ranks made these calls on floats, with lists of tensors, coalesced, functional and
// asynchronous ones among them. In the first all-to-all, each sent 5, 10 and 15 longs.
TEST_F(Gloo, EveryFormatHasEveryKindOfCall) {
  std::vector<std::string> made{"send 64 from 0 to 2", "send 68 from 0 to 1", "send 68 from 1 to 2",
                                "send 68 from 2 to 0"};
  for (const char* call : {"all_gather 120", "reduce_scatter 132", "reduce 48", "gather 156",
                           "scatter 168", "alltoall 240", "alltoall 180", "barrier ?",
                           "all_reduce 80", "all_reduce 76", "all_gather 252", "reduce_scatter 264",
                           "all_reduce 92", "all_reduce 96", "all_reduce 100"}) {
    made.push_back(fmt::format("{} on 0,1,2", call));
  }
  EXPECT_THAT(calls_in(trace_at(real_output("every-call/flight-recorder"))),
              UnorderedElementsAreArray(made));
  // The Flight Recorder leaves out a monitored barrier.
  made.emplace_back("barrier ? on 0,1,2");
  for (const char* name : {"every-call/profile", "every-call/execution"}) {
    const Trace trace = trace_at(real_output(name));
    EXPECT_THAT(calls_in(trace), UnorderedElementsAreArray(made)) << name;
    EXPECT_EQ(first_call_of(trace, 0, Collective::reduce).peer, 2);
    EXPECT_EQ(first_call_of(trace, 0, Collective::gather).peer, 1);
    EXPECT_THAT(first_call_of(trace, 1, Collective::alltoall).splits, ElementsAre(40, 80, 120));
  }
}

TEST_F(Gloo, AProfileWithoutShapesHasNoSizesOrPeers) {
  const Trace trace = trace_at(real_output("every-call/no-shapes"));
  EXPECT_THAT(calls_in(trace), AllOf(SizeIs(16), Each(HasSubstr("? on 0,1,2"))));
  EXPECT_THAT(trace, has_note("peer is not recorded, kept at their time (8)"));
}

/// Thread 1 issues an all-reduce at 0, which runs from 100 to 10,100 us.
std::string profile_with(const std::string& events) {
  return R"({"schemaVersion": 1, "distributedInfo": {"rank": 0, "world_size": 1}, "traceEvents": [
    {"ph": "X", "cat": "cpu_op", "name": "c10d::allreduce_", "tid": 1, "ts": 0, "dur": 50},
    {"ph": "X", "cat": "user_annotation", "name": "gloo:all_reduce", "tid": 2, "ts": 100, "dur": 10000})" +
         events + "]}";
}

std::string host_operator(std::string_view name, int start, int end) {
  return fmt::format(
      R"(,{{"ph": "X", "cat": "cpu_op", "name": "{}", "tid": 1, "ts": {}, "dur": {}}})", name,
      start, end - start);
}

TEST_F(Gloo, AThreadWaitsOnlyWhereItIsIdleOrNeedsTheResult) {
  const auto program = [&](const std::string& events) {
    return trace_at(put("profile.json", profile_with(events))).programs.at(0);
  };
  const auto wait_begins = [](const Program& one) {
    return operation_called(one, "host").duration.value().count();
  };
  const std::string long_product = host_operator("aten::mm", 60, 12000);
  EXPECT_FALSE(host_awaits_every_call(program(long_product)));
  EXPECT_NEAR(wait_begins(program(host_operator("aten::mm", 60, 7000))), 7000e-6, 1e-9);
  EXPECT_NEAR(
      wait_begins(program(long_product + host_operator("copy_bucket_to_grad", 12500, 12600))),
      12500e-6, 1e-9);
  // The annotation was closed late.
  const Program woken = program(host_operator("aten::mm", 9000, 12000));
  EXPECT_TRUE(host_awaits_every_call(woken));
  EXPECT_NEAR(operation_called(woken, "c10d::allreduce_").duration.value().count(), 8900e-6, 1e-9);
}

TEST_F(Gloo, BesideAGpusCallsItIsLeftOut) {
  const std::string nccl =
      R"(,{"ph": "X", "cat": "user_annotation", "name": "nccl:all_reduce", "tid": 1, "ts": 1, "dur": 1})";
  EXPECT_THAT(reading(put("profile.json", profile_with(nccl))),
              RefusesWith("ProfilerActivity.CUDA"));
}

TEST_F(Gloo, DamageIsRefused) {
  expect_damage_is_refused(traces::kineto,
                           read_text_file(source_path("fuzz/seeds/gloo-profile.json")).text);
  expect_damage_is_refused(traces::execution_trace,
                           read_text_file(source_path("fuzz/seeds/gloo-execution_0.json")).text);
}

}  // namespace
}  // namespace collsim::format_tests
