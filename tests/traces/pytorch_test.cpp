#include "readers/formats.hpp"
#include "traces/kineto_file.hpp"
#include "traces/round_trip.hpp"

namespace collsim::format_tests {
namespace {

using ::testing::ElementsAre;

/// When each operation ends if every call takes `call_us` from this rank's arrival.
std::vector<double> replayed_ends(const Program& program, double call_us) {
  std::vector<double> ends;
  std::vector<double> free(program.streams.size());
  for (const Operation& operation : program.operations) {
    double start = free[operation.stream];
    for (const int earlier : operation.after) start = std::max(start, ends.at(earlier));
    const bool computes = operation.kind == OperationKind::compute;
    ends.push_back(free[operation.stream] =
                       start + (computes ? in_microseconds(*operation.duration) : call_us));
  }
  return ends;
}

class Kineto : public FormatTest {
 protected:
  Trace trace_of(const KinetoFile& file) const { return trace_at(put("rank.json", file.text())); }

  double step_us(const KinetoFile& file, double call_us) const {
    return std::ranges::max(replayed_ends(trace_of(file).programs.at(0), call_us));
  }
};

/// A kernel, a call of its result, a kernel that needs the call's, and a host that waits for that.
/// The autograd thread then takes a turn.
KinetoFile step_with_call_of(double call_us) {
  KinetoFile file(0, 2, 1.7e15);
  const double done = std::max(200 + call_us, 305.0);
  file.kernel("void gemm<float>(int)", 7, 95, 100, 200);
  file.all_reduce(256, 200, 200 + call_us);
  file.runtime("cudaStreamWaitEvent", 250, 251);
  file.kernel("void at::(anonymous namespace)::add<int>(int)", 7, 300, done, done + 100);
  file.runtime("cudaStreamSynchronize", 320, done + 110);
  file.kernel("backward", 7, done + 500, done + 505, done + 510, "", 2);
  file.step(0, done + 1000);
  file.runtime("cudaDeviceSynchronize", done + 1050, done + 1060);
  return file;
}

TEST_F(Kineto, NoDurationHoldsTheWaitForACall) {
  const KinetoFile waited = step_with_call_of(4000);
  EXPECT_NEAR(step_us(waited, 4000), 5200, 1e-6);
  EXPECT_NEAR(step_us(waited, 1000), 2200, 1e-6);
  EXPECT_NEAR(step_us(waited, 10), 1305, 1e-6);
  const Trace trace = trace_of(waited);
  EXPECT_TRUE(trace.is_captured);
  EXPECT_EQ(trace.programs[0].measured_step, microseconds(5200));
  EXPECT_EQ(operation_called(trace.programs[0], "add").duration, microseconds(100));
  expect_round_trip(trace, folder);
}

TEST_F(Kineto, AWaitThatCostNothingWhenRecordedStillHolds) {
  EXPECT_NEAR(step_us(step_with_call_of(10), 10), 1305, 1e-6);
  EXPECT_NEAR(step_us(step_with_call_of(10), 4000), 5200, 1e-6);
}

TEST_F(Kineto, WorkThatOverlapsACallDoesNotWaitForIt) {
  KinetoFile file(0, 2);
  file.all_reduce(256, 100, 1000);
  file.runtime("cudaStreamWaitEvent", 110, 111);
  file.kernel("gemm", 7, 195, 200, 3000);
  file.step(0, 300);
  EXPECT_NEAR(step_us(file, 2000), 3000, 1e-6);
}

TEST_F(Kineto, AStepLastsUntilItsLastKernelEnds) {
  KinetoFile file(0, 1);
  file.kernel("gemm", 7, 95, 100, 3000);
  file.step(0, 300);
  EXPECT_EQ(trace_of(file).programs.at(0).measured_step, microseconds(3000));
}

TEST_F(Kineto, RecordedWaitsAreFollowed) {
  KinetoFile file(0, 2);
  file.step(0, 400);
  file.all_reduce(256, 100, 110);
  const int record = file.runtime("cudaEventRecord", 101, 102);
  file.all_reduce(256, 120, 130);
  const int wait = file.runtime("cudaStreamWaitEvent", 200, 201);
  file.event("cuda_sync", "Stream Wait Event", 7, 200, 201,
             fmt::format(R"("stream": 7, "correlation": {}, "wait_on_stream": 20, )"
                         R"("wait_on_cuda_event_record_corr_id": {})",
                         wait, record));
  file.kernel("gemm", 7, 295, 300, 5300);
  EXPECT_NEAR(step_us(file, 1000), 100 + 1000 + 5000, 1e-6);
}

TEST_F(Kineto, ACopyToPageableMemoryBlocksTheHost) {
  KinetoFile file(0, 2);
  file.all_reduce(256, 100, 2100);
  const int copy = file.runtime("cudaMemcpyAsync", 200, 2115);
  file.event("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 7, 2100, 2105,
             fmt::format(R"("stream": 7, "correlation": {})", copy));
  file.step(0, 3000);
  EXPECT_NEAR(step_us(file, 500), 1500, 1e-6);
}

TEST_F(Kineto, SizesBecomeNcclTestsWhateverTheKernelIsNamed) {
  KinetoFile file(3, 8, 0, R"(, "nccl_version": "2.20.5")");
  auto call = [&, time = 0](const std::string& args) mutable {
    time += 100;
    file.kernel("ncclKernel_SendRecv_RING_LL_Sum_int8_t", 20, time, time + 5, time + 50, args);
  };
  call(file.metadata("_allgather_base", 33'554'432));
  call(file.metadata("_reduce_scatter_base", 268'435'456));
  call(file.metadata("all_to_allv", 64) + R"(, "In split size": "[1, 0, 0, 0, 0, 0, 0, 3]")");
  call("");
  file.event("user_annotation", "nccl:_all_gather_base", 1, 390, 410,
             R"("Input Dims": [[64, 1048576]], "Input type": ["c10::BFloat16"])");
  call("");
  const Trace trace = trace_of(file);
  const std::string all = " on 0,1,2,3,4,5,6,7";
  EXPECT_THAT(calls_in(trace),
              ElementsAre("all_gather 1073741824" + all, "reduce_scatter 1073741824" + all,
                          "alltoall 256" + all, "all_gather 1073741824" + all));
  const CallPart uneven = list_calls(trace)[0].calls[2].parts[0];
  EXPECT_THAT(trace.programs[0].operations[uneven.operation].communication.splits,
              ElementsAre(64, 0, 0, 0, 0, 0, 0, 192));
  EXPECT_EQ(trace.library, "nccl@2.20.5");
  EXPECT_THAT(trace, has_note("name no group"));
  EXPECT_THAT(trace, has_note("NCCL kernels whose call or peer is not recorded"));
}

TEST_F(Kineto, GroupsComeFromTheirConfigurationOrFromListsThatAreCut) {
  KinetoFile file(9, 64, 0, R"(, "pg_config": [{"pg_name": "tp", "pg_size": 2, "ranks": [8, 9]}])");
  const std::string call =
      R"("Collective name": "allreduce", "In msg nelems": 1, "dtype": "Long", )";
  file.kernel("ncclDevKernel", 20, 0, 5, 9, call + R"("Process Group Name": "tp")");
  file.kernel(
      "ncclDevKernel", 20, 10, 15, 19,
      call +
          R"("Process Group Name": "dp", "Group size": 4, "Process Group Ranks": "[1, 9, ...]")");
  EXPECT_THAT(calls_in(trace_of(file)),
              ElementsAre("all_reduce 8 on 8,9", "all_reduce 8 on 1,9,17,25"));
}

TEST_F(Kineto, OneKernelRunsABatchOfSendsAndReceives) {
  for (const int rank : {0, 1}) {
    KinetoFile file(rank, 2);
    const std::string ranks = R"(, "Process Group Ranks": "[0, 1]")";
    file.event(
        "cpu_op", "record_param_comms", 1, 10, 20,
        file.metadata("send", 1 + rank) + ranks + fmt::format(R"(, "Dst Rank": {})", 1 - rank));
    file.event("cpu_op", "record_param_comms", 1, 30, 40, file.metadata("recv", 2 - rank) + ranks);
    file.kernel("ncclDevKernel_SendRecv", 20, 50, 55, 90);
    put(fmt::format("rank{}.json", rank), file.text());
  }
  EXPECT_THAT(calls_in(trace_at(folder)), ElementsAre("send 4 from 0 to 1", "send 8 from 1 to 0"));
}

TEST_F(Kineto, DamageIsRefusedWithTheRankAndTheLastOperation) {
  const std::string text = step_with_call_of(10).text();
  EXPECT_THAT(reading(put("cut.json", text.substr(0, text.find("cudaStreamWaitEvent")))),
              RefusesWith("cut.json:6: the file is truncated", "rank 0", "ncclKernel_AllReduce"));
  KinetoFile backwards(0, 2);
  backwards.kernel("gemm", 7, 0, 10, 5);
  EXPECT_THAT(reading(put("bad.json", backwards.text())),
              RefusesWith("bad.json:3:", "'gemm'", "dur"));
  KinetoFile huge(0, 2);
  huge.all_reduce(1LL << 62, 10, 20);
  EXPECT_THAT(reading(put("huge.json", huge.text())), RefusesWith("huge.json:3:", "16 TiB"));
  EXPECT_THAT(reading(put("twice.json", text + "\n" + text)), RefusesWith("not valid JSON"));
  expect_damage_is_refused(traces::kineto, text, 7);
}

class ExecutionTrace : public FormatTest {
 protected:
  static std::string file_of(const std::string& nodes) {
    return R"({"schema": "1.1.0-chakra.0.0.4", "nodes": [)" + nodes + "]}";
  }

  /// Schema 1.0.1, with a tensor of 4-byte elements.
  static std::string old_call(int id, const char* name, int elements, int rank) {
    return fmt::format(
        R"x({{"name": "record_param_comms", "id": {}, "inputs": [[[1, 2, 0, {}, 4, "cuda:0"]], )x"
        R"x(5, 9439842629{}, {}, "{}", [], []], "input_types": ["GenericList[Tensor(float)]"]}})x",
        id, elements, rank, rank, name);
  }
};

TEST_F(ExecutionTrace, ReadsGroupsAndFindsItsOwnRank) {
  const std::string text = file_of(R"x(
    {"id": 2, "name": "## process_group:init ##", "inputs": {"values":
      ["[{\"pg_name\": \"0\", \"ranks\": [], \"group_size\": 8}]"]}},
    {"id": 9, "name": "record_param_comms", "inputs": {"types": ["Tensor(c10::BFloat16)"],
      "values": [[1, 2, 0, 100, 2, "cuda:1"], 1, ["3", "dp"], 1, "_allgather_base", [], [], 1, 4, 2]}},
    {"id": 10, "name": "record_param_comms", "inputs": {"values": [1, ["", ""], 1, "wait", [], []]}},
    {"id": 5, "name": "record_param_comms", "inputs": {"types": ["Tensor(float)"],
      "values": [[1, 2, 0, 7, 4, "cuda:1"], 1, ["3", "dp"], 0, "send", [], [], 1, 4, 2]}},
    {"id": 3, "name": "aten::mm"})x");
  const Trace trace = trace_at(put("et.json", text));
  EXPECT_EQ(trace.ranks, 8);
  EXPECT_THAT(trace.programs.at(0).ranks, ElementsAre(5));
  EXPECT_THAT(calls_in(trace), ElementsAre("all_gather 400 on 1,5", "send 28 from 5 to 1"));
  EXPECT_EQ(trace.programs[0].operations[0].kind, OperationKind::send);
  EXPECT_EQ(trace.programs[0].operations[1].communication.data_type, DataType::bfloat16);
  expect_damage_is_refused(traces::execution_trace, text, 3);
}

TEST_F(ExecutionTrace, LendsItsSizesToAProfileWithoutShapes) {
  for (const int rank : {0, 1}) {
    put(fmt::format("et_{}.json", rank), file_of(old_call(1, "allreduce", 10, rank) + "," +
                                                 old_call(2, "_allgather_base", 3, rank)));
    KinetoFile file(rank, 2);
    file.kernel("ncclKernel_AllReduce_RING_LL", 20, 0, 5, 50);
    file.kernel("ncclKernel_AllGather_RING_LL", 20, 60, 65, 90);
    put(fmt::format("profile_{}.json", rank), file.text());
  }
  const Trace paired = trace_at(folder);
  EXPECT_THAT(calls_in(paired), ElementsAre("all_reduce 40 on 0,1", "all_gather 24 on 0,1"));
  EXPECT_EQ(list_calls(paired)[0].calls[0].measured_transit, microseconds(45));
  const Trace alone = trace_at(folder, "pytorch-et");
  EXPECT_EQ(calls_in(alone), calls_in(paired));
  EXPECT_THAT(alone, has_note("skipped 2 files"));
}

}  // namespace
}  // namespace collsim::format_tests
