// The formats of other simulators and benchmarks: Chakra, SimAI and AICB.

#include <protozero/pbf_writer.hpp>

#include "collsim/traces/write_chakra.hpp"
#include "readers/formats.hpp"
#include "traces/format_support.hpp"

namespace collsim::format_tests::workloads {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;
using ::testing::UnorderedElementsAreArray;

using Chakra = FormatTest;
using SimAi = FormatTest;
using Aicb = FormatTest;

constexpr int compute_node = 4;
constexpr int send_node = 5;
constexpr int receive_node = 6;
constexpr int collective_node = 7;

/// The field numbers are those of et_def.proto.
std::string chakra_node(int id, int type, const std::vector<int>& after,
                        const std::map<std::string, std::int64_t>& attributes = {}) {
  std::string message;
  protozero::pbf_writer node(message);
  node.add_uint64(1, id);
  node.add_string(2, fmt::format("node {}", id));
  node.add_enum(3, type);
  node.add_packed_uint64(5, after.begin(), after.end());
  node.add_uint64(7, 3);
  for (const auto& [name, value] : attributes) {
    protozero::pbf_writer attribute(node, 10);
    attribute.add_string(1, name);
    attribute.add_int64(9, value);
  }
  return static_cast<char>(message.size()) + message;
}

std::string chakra_file(const std::string& nodes) {
  return "\x07\x0a\x05"
         "0.0.4" +
         nodes;
}

TEST_F(Chakra, ConvertsTheInputOfACallAndFollowsDependencies) {
  for (const char* name : {"job.0.et", "job.1.et"}) {
    put(name,
        chakra_file(chakra_node(9, collective_node, {5}, {{"comm_type", 2}, {"comm_size", 100}}) +
                    chakra_node(5, compute_node, {404}) +
                    chakra_node(6, collective_node, {}, {{"is_cpu_op", 1}}) +
                    chakra_node(7, collective_node, {9}, {{"comm_type", 7}, {"comm_size", 100}})));
  }
  const Trace trace = trace_at(folder);
  EXPECT_THAT(calls_in(trace), ElementsAre("all_gather 200 on 0,1", "reduce_scatter 100 on 0,1"));
  const Program& program = trace.programs[0];
  EXPECT_EQ(program.operations.at(operation_called(program, "node 9").after.at(0)).name, "node 5");
  EXPECT_TRUE(program.streams[operation_called(program, "node 6").stream].is_host);
  EXPECT_THAT(trace, has_note("missing node"));
}

TEST_F(Chakra, ASendDoesNotWaitForItsReceiveAndTagsCanCross) {
  for (const int rank : {0, 1}) {
    const auto transfer = [&](int id, int type, const std::vector<int>& after, int tag) {
      return chakra_node(id, type, after,
                         {{type == send_node ? "comm_dst" : "comm_src", 1 - rank},
                          {"comm_size", 10 * tag},
                          {"comm_tag", tag}});
    };
    put(fmt::format("job.{}.et", rank),
        chakra_file(transfer(0, send_node, {}, 1) + transfer(1, send_node, {0}, 2) +
                    transfer(2, receive_node, {1}, 2) + transfer(3, receive_node, {2}, 1)));
  }
  EXPECT_THAT(calls_in(trace_at(folder)),
              UnorderedElementsAre("send 10 from 0 to 1", "send 20 from 0 to 1",
                                   "send 10 from 1 to 0", "send 20 from 1 to 0"));
}

TEST_F(Chakra, RefusesCyclesHugeSizesAndDamage) {
  const std::string cycle = chakra_node(0, compute_node, {1}) + chakra_node(1, compute_node, {2}) +
                            chakra_node(2, compute_node, {1});
  EXPECT_THAT(reading(put("a.0.et", chakra_file(cycle))),
              RefusesWith("a.0.et: node 1", "through node 2"));
  const auto with_size = [](Bytes size) {
    return chakra_file(
        chakra_node(1, collective_node, {}, {{"comm_type", 0}, {"comm_size", size}}));
  };
  EXPECT_THAT(reading(put("b.0.et", with_size(-1))), RefusesWith("b.0.et: node 1", "size of -1"));
  EXPECT_THAT(reading(put("c.0.et", with_size(8).substr(0, 30))),
              RefusesWith("c.0.et", "byte 8", "cut short"));
  expect_damage_is_refused(traces::chakra,
                           with_size(8) + chakra_node(2, send_node, {1}, {{"comm_dst", 1}}));
}

TEST_F(Chakra, WhatIsWrittenReadsBack) {
  const auto call = [](int group, Collective collective, Bytes size) {
    return Operation{.kind = OperationKind::collective,
                     .name = std::string(name_of(collective)),
                     .stream = 1,
                     .after = {9},
                     .communication = {.group = group, .collective = collective, .size = size}};
  };
  Program program{.ranks = {0, 1, 2, 3}, .streams = {{"compute"}, {"network"}}};
  program.operations.assign(10, {.duration = microseconds(0.4)});
  program.operations.insert(program.operations.end(),
                            {call(0, Collective::all_gather, 8 * GiB),
                             call(1, Collective::reduce, 64), call(1, Collective::sendrecv, 5)});
  const Trace trace{.ranks = 4,
                    .groups = {{"all", {{0, 1, 2, 3}}}, {"pairs", {{2, 0}, {1, 3}}}},
                    .programs = {program}};
  Warnings warnings;
  write_chakra(trace, folder + "/step", warnings);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("reduce")));

  const Trace read = trace_at(folder);
  EXPECT_THAT(calls_in(read), UnorderedElementsAreArray(
                                  {"all_gather 8589934592 on 0,1,2,3", "reduce 64 on 2,0",
                                   "reduce 64 on 1,3", "send 5 from 0 to 2", "send 5 from 2 to 0",
                                   "send 5 from 1 to 3", "send 5 from 3 to 1"}));
  const Program& first = read.programs[0];
  Seconds before{};
  for (int i = 0; i <= operation_called(first, "all_gather").after.at(0); ++i) {
    before += *first.operations[i].duration;
  }
  EXPECT_NEAR(in_microseconds(before), 4, 1e-6);
}

constexpr std::string_view simai_layers =
    "2\n"
    "embed\t-1\t1000\tALLGATHER\t64\t2000\tNONE\t0\t3000\tREDUCESCATTER\t256\t0\n"
    "experts -1 4000 ALLTOALL_EP 32 5000 ALLREDUCE 16 6000 ALLREDUCE_DP_EP 128 0\n";

std::string simai_workload(std::string_view settings) {
  return fmt::format("HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: 2 {}\n{}", settings,
                     simai_layers);
}

std::vector<int> compute_times_us(const Trace& trace) {
  std::vector<int> times;
  for (const Operation& operation : trace.programs.at(0).operations) {
    if (operation.duration) {
      times.push_back(static_cast<int>(std::lround(in_microseconds(*operation.duration))));
    }
  }
  return times;
}

TEST_F(SimAi, StatesAllRanksOnceWithTheirGroups) {
  const Trace trace = trace_at(put("step.txt", simai_workload("ep: 2 pp 2 all_gpus: 16")));
  ASSERT_EQ(trace.programs.size(), 1);
  EXPECT_EQ(trace.programs[0].ranks.size(), 16);
  EXPECT_THAT(
      calls_in(trace),
      UnorderedElementsAre("all_gather 64 on 0,1", "all_reduce 16 on 0,1", "alltoall 32 on 0,2",
                           "reduce_scatter 256 on 0,2,4,6", "all_reduce 128 on 0,4"));
  EXPECT_THAT(
      trace.groups,
      Contains(Group{"dp", {{0, 2, 4, 6}, {1, 3, 5, 7}, {8, 10, 12, 14}, {9, 11, 13, 15}}}));
  EXPECT_THAT(compute_times_us(trace), ElementsAre(1, 4, 5, 6, 2, 3));
  EXPECT_NE(trace.programs[0].operations.back().stream, 0);
  EXPECT_THAT(trace, has_note("bubble"));
}

TEST_F(SimAi, ReadsTheSameInAnyLetterCase) {
  const std::string text = simai_workload("ep: 2 pp 2 all_gpus: 16");
  const auto calls = calls_in(trace_at(put("step.txt", text)));
  EXPECT_EQ(calls_in(trace_at(put("step.txt", lower(text)))), calls);
  EXPECT_EQ(calls_in(trace_at(put("step.txt", upper(text)))), calls);
}

TEST_F(SimAi, RunsForwardAgainFromACheckpoint) {
  const Trace trace =
      trace_at(put("step.txt", simai_workload("checkpoints: 1 0 checkpoint_initiates: 1 1")));
  EXPECT_THAT(compute_times_us(trace), ElementsAre(1, 4, 1, 5, 6, 2, 3));
}

TEST_F(SimAi, RefusesWhatDoesNotAddUp) {
  const std::string whole = simai_workload("all_gpus: 4");
  EXPECT_THAT(reading(put("a.txt", whole.substr(0, whole.find("experts")))),
              RefusesWith("a.txt:3", "has 1 layer"));
  EXPECT_THAT(reading(put("b.txt", whole.substr(0, whole.size() - 8))),
              RefusesWith("b.txt:4", "columns"));
  EXPECT_THAT(reading(put("c.txt", simai_workload("all_gpus: 7"))),
              RefusesWith("c.txt:1", "multiple"));
  EXPECT_THAT(reading(put("d.txt", simai_workload("all_gpus: 99999999999"))),
              RefusesWith("d.txt:1", "all_gpus"));
  expect_damage_is_refused(traces::simai, whole);
}

constexpr std::string_view aicb_header =
    "comm_type,comm_group,comm_group_size,msg_size,stage,additional,_elapsed_time\n";

TEST_F(Aicb, ReadsCallsInTheirGroupsWithTheirTimes) {
  const Trace trace = trace_at(
      put("step.csv", fmt::format("[rank0 ~ rank7]\n{}", aicb_header) +
                          "CommType.all_gather_into_tensor,CommGroup.tp_group,2,64,forward,,0.25\n"
                          "CommType.computation,None,None,((2 4) (4 2)),forward,,1.5\n"
                          "CommType.all_to_all,CommGroup.ep_group,None,32,forward,,None\n"
                          "CommType.barrier,CommGroup.all,8,999,step,,None\n"
                          "CommType.epoch_end,None,None,0,,,9.5\n"));
  EXPECT_THAT(calls_in(trace), ElementsAre("all_gather 64 on 0,1", "alltoall 32 on 0,2,4,6",
                                           "barrier ? on 0,1,2,3,4,5,6,7"));
  EXPECT_THAT(compute_times_us(trace), ElementsAre(250, 1500));
  EXPECT_THAT(trace, has_note("expert groups"));
}

TEST_F(Aicb, ATableWithSendsIsOneStageOfAPipeline) {
  const std::string table = std::string(aicb_header) +
                            "CommType.irecv,CommGroup.pp_group,1,8,forward,recv_prev,None\n"
                            "CommType.all_reduce,CommGroup.tp_group,2,4,forward,,None\n"
                            "CommType.isend,CommGroup.pp_group,1,16,forward,send_next,None\n";
  EXPECT_THAT(calls_in(trace_at(put("step.csv", table))),
              ElementsAre("send 8 from 0 to 2", "send 16 from 2 to 4", "all_reduce 4 on 2,3"));
  EXPECT_THAT(
      reading(put("a.csv", table + "CommType.all_reduce,CommGroup.tp_group,4,4,forward,,None\n")),
      RefusesWith("a.csv:5", "4 ranks here"));
  EXPECT_THAT(
      reading(put("b.csv", table + "CommType.all_redcue,CommGroup.tp_group,2,4,forward,,None\n")),
      RefusesWith("b.csv:5", "all_reduce"));
  expect_damage_is_refused(traces::aicb, table, 3);
}

}  // namespace
}  // namespace collsim::format_tests::workloads
