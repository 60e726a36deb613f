// The formats that record a real run: NCCL's log, Inspector, Flight Recorder, Nsight and Ascend.

#include <sqlite3.h>

#include "readers/formats.hpp"
#include "readers/pytorch/pickle.hpp"
#include "traces/format_support.hpp"

namespace collsim::format_tests::profiles {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::IsSupersetOf;
using ::testing::UnorderedElementsAre;

using NcclLog = FormatTest;
using Inspector = FormatTest;
using FlightRecorder = FormatTest;
using Nsight = FormatTest;
using Ascend = FormatTest;
using SizeConventions = FormatTest;
using PublishedAscend = WithData;

/// The process `pid` drives the device of the same number.
std::string logged(int pid, std::string_view message) {
  return fmt::format("gpu-1:{0}:{0} [{0}] NCCL INFO {1}\n", pid, message);
}

std::string init_line(int pid, int rank, int ranks, std::string_view origin = "commId 0x77",
                      int comm = 1) {
  return logged(pid, fmt::format("ncclCommInitRank comm 0x{} rank {} nranks {} cudaDev {} nvmlDev "
                                 "0 busId 1000 {} - Init COMPLETE",
                                 comm, rank, ranks, pid, origin));
}

std::string call_line(int pid, std::string_view name, std::string_view count, int ranks,
                      int root = 0, int comm = 1) {
  return logged(pid, fmt::format("{}: opCount 0 sendbuff (nil) recvbuff 0x10 count {} datatype 7 "
                                 "op 0 root {} comm 0x{} [nranks={}] stream 0x5",
                                 name, count, root, comm, ranks));
}

TEST_F(NcclLog, JoinsProcessesByTheIdsAndColoursOfTheirCommunicators) {
  std::string log = logged(0, "NCCL version 2.27.7+cuda12.9");
  for (int pid = 0; pid < 4; ++pid) {
    const int rank = 3 - pid;
    log += init_line(pid, rank, 4);
    log += init_line(pid, rank / 2, 2,
                     fmt::format("parent 0x1 splitCount 1 color {} key 0", rank % 2), 2);
    log += call_line(pid, "ReduceScatter", "100", 4);
    log += call_line(pid, "Broadcast", rank % 2 == 0 ? "1" : "2", 2, 1, 2);
  }
  const Trace trace = trace_at(put("job.log", log));
  EXPECT_EQ(trace.library, "nccl@2.27.7");
  EXPECT_THAT(calls_in(trace), UnorderedElementsAre("reduce_scatter 1600 on 0,1,2,3",
                                                    "broadcast 4 on 0,2", "broadcast 8 on 1,3"));
}

TEST_F(NcclLog, FindsWholeRecordsAmongTornOnes) {
  std::string log = init_line(0, 0, 2) + init_line(1, 1, 2);
  for (int i = 0; i < 3; ++i) {
    log += call_line(0, "AllReduce", "8", 2) + call_line(1, "AllReduce", "8", 2);
  }
  log += "   64   16  float  sum" + call_line(0, "AllReduce", "9", 2);
  log += call_line(0, "AllReduce", "7", 2).substr(0, 70) + call_line(1, "AllReduce", "9", 2);
  const Trace trace = trace_at(put("job.log", log));
  EXPECT_THAT(calls_in(trace), ElementsAre("all_reduce 32 on 0,1", "all_reduce 32 on 0,1",
                                           "all_reduce 32 on 0,1", "all_reduce 36 on 0,1"));
  EXPECT_THAT(trace, has_note("torn"));
}

TEST_F(NcclLog, StartsTheSendsAndReceivesOfOneExchangeTogether) {
  std::string log;
  for (int rank = 0; rank < 2; ++rank) {
    log += init_line(rank, rank, 2);
    for (int i = 0; i < 4; ++i) {
      log += call_line(rank, "Send", "5", 2, i % 2) + call_line(rank, "Recv", "5", 2, i % 2);
    }
  }
  const Trace trace = trace_at(put("job.log", log));
  std::vector<bool> joins;
  for (const Operation& operation : trace.programs[0].operations) {
    joins.push_back(operation.communication.joins_next);
  }
  EXPECT_THAT(joins, ElementsAre(true, false, true, false));
  EXPECT_THAT(calls_in(trace), ElementsAre("send 20 from 0 to 1", "send 20 from 0 to 1",
                                           "send 20 from 1 to 0", "send 20 from 1 to 0"));
}

TEST_F(NcclLog, ReadsTuningLinesOfEveryVersionWhenThereIsNothingElse) {
  const std::string log =
      init_line(0, 0, 4) + logged(0, "4096 Bytes -> Algo 1 proto 2 time 9.5") +
      logged(0, "AllGather: 4096 Bytes -> Algo 1 proto 2 time 9.5") +
      logged(0, "AllGather: 4096 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..1}");
  EXPECT_THAT(calls_in(trace_at(put("tuning.log", log))),
              ElementsAre("all_reduce 4096 on 0,1,2,3", "all_gather 4096 on 0,1,2,3",
                          "all_gather 16384 on 0,1,2,3"));
  EXPECT_THAT(calls_in(trace_at(put("both.log", log + call_line(0, "AllReduce", "1", 4)))),
              ElementsAre("all_reduce 4 on 0,1,2,3"));
}

TEST_F(NcclLog, DoesNotHideTheMeasurementsAroundIt) {
  const std::string path = put("job.log", call_line(0, "AllReduce", "8", 2));
  EXPECT_EQ(trace_at(path).ranks, 2);
  EXPECT_FALSE(is_trace(path));
}

TEST_F(NcclLog, RefusesWhatCannotBe) {
  const std::string start = init_line(0, 0, 2);
  EXPECT_THAT(reading(put("a.log", start + call_line(0, "AllReduce", "9000000000000000000", 2))),
              RefusesWith("a.log:2", "size"));
  EXPECT_THAT(reading(put("b.log", start + call_line(0, "Send", "1", 2, 2))),
              RefusesWith("b.log:2", "root 2 of 2"));
  EXPECT_THAT(reading(put("c.log", start), "nccl-log"), RefusesWith("c.log", "NCCL_DEBUG_SUBSYS"));
  expect_damage_is_refused(traces::nccl_log, start + call_line(0, "AllGather", "1", 2));
}

std::string inspected(int rank, int ranks, std::string_view name, int number, Bytes size,
                      int time_us) {
  return fmt::format(
      R"({{"header":{{"id":"0xa","rank":{0},"n_ranks":{1},"nnodes":1}},"metadata":{{"hostname":"h","pid":{0}}},)"
      R"("coll_perf":{{"coll":"{2}","coll_sn":{3},"coll_msg_size_bytes":{4},"coll_exec_time_us":{5}}}}})"
      "\n",
      rank, ranks, name, number, size, time_us);
}

TEST_F(Inspector, MatchesCallsByKindAndNumberThoughSomeAreDropped) {
  put("x.log", "A title\n" + inspected(1, 2, "AllReduce", 0, 8, 9) +
                   inspected(1, 2, "AllReduce", 2, 32, 70) +
                   inspected(1, 2, "AllGather", 0, 64, 20));
  put("y.log", inspected(0, 2, "AllReduce", 0, 8, 9) + inspected(0, 2, "AllReduce", 1, 16, 5) +
                   inspected(0, 2, "AllReduce", 2, 32, 30) +
                   inspected(0, 2, "AllGather", 0, 64, 20) + R"({"header":{"id":"0xa","ra)");
  const Trace trace = trace_at(folder);
  EXPECT_THAT(calls_in(trace), IsSupersetOf({"all_reduce 8 on 0,1", "all_reduce 32 on 0,1",
                                             "all_gather 128 on 0,1"}));
  const auto series = list_calls(trace);
  for (const TraceCall& call : series.at(0).calls) {
    if (call.size != 32) continue;
    EXPECT_NEAR(in_microseconds(*call.measured_transit), 30, 1e-6);
  }
  EXPECT_THAT(trace, has_note("cut short"));
}

TEST_F(Inspector, RefusesABadLineByItsNumber) {
  const std::string good = inspected(0, 2, "AllReduce", 0, 8, 9);
  EXPECT_THAT(reading(put("a.log", good + good.substr(0, 40) + "\n" + good)),
              RefusesWith("a.log:2", "JSON"));
  EXPECT_THAT(reading(put("b.log", good + inspected(0, 2, "AllGather", 0, largest_size, 9))),
              RefusesWith("b.log:2", "coll_msg_size_bytes"));
  EXPECT_THAT(reading(put("c.log", inspected(2, 2, "AllReduce", 0, 8, 9))),
              RefusesWith("c.log:1", "rank"));
}

TEST_F(SizeConventions, AnAllGatherOf128MiBFromEachOf8RanksHasOneSize) {
  const std::string expected = "all_gather 1073741824 on 0,1,2,3,4,5,6,7";
  EXPECT_THAT(calls_in(trace_at(put("inspector", inspected(0, 8, "AllGather", 0, 134217728, 9)))),
              ElementsAre(expected));
  EXPECT_THAT(
      calls_in(trace_at(put("log", init_line(0, 0, 8) + call_line(0, "AllGather", "33554432", 8)))),
      ElementsAre(expected));
  EXPECT_THAT(calls_in(trace_at(put("as-nccl-tests",
                                    "comm_type,comm_group,comm_group_size,msg_size,stage\nall_"
                                    "gather,dp_group,8,1073741824,step\n"))),
              ElementsAre(expected));
}

std::string entry(std::string_view name, int number, std::string_view in, std::string_view out) {
  return fmt::format(
      R"({{"profiling_name":"{}","process_group":["3","pair"],"collective_seq_id":{},"time_created_ns":{},)"
      R"("input_sizes":[{}],"output_sizes":[{}],"input_dtypes":["Half"],"output_dtypes":["Half"]}})",
      name, number, 1000 * number, in, out);
}

std::string dump(const std::string& entries) {
  return R"({"pg_status":{},"pg_config":{"0":{"desc":"default_pg","ranks":"[0, 1, 2, 3]"},"3":{"ranks":"[1, 3]"}},"entries":[)" +
         entries + "]}";
}

TEST_F(FlightRecorder, ReadsGroupsSizesAndPeersWithinTheGroup) {
  const std::string shared = entry("nccl:_all_gather_base", 7, "[4,8]", "[8,8]") + "," +
                             entry("nccl:reduce_scatter_tensor_coalesced", 8, "[6]", "[3]") + "," +
                             entry("nccl:all_reduce_barrier", 9, "[1]", "[1]") + ",";
  put("dump_1", dump(shared + entry("nccl:send 0->1", 9, "[5]", "[5]")));
  put("dump_3", dump(shared + entry("nccl:recv 1<-0", 9, "[5]", "[5]") + "," +
                     entry("gloo:broadcast", 1, "[1]", "[1]")));
  const Trace trace = trace_at(folder);
  EXPECT_EQ(trace.ranks, 4);
  EXPECT_THAT(calls_in(trace), ElementsAre("all_gather 128 on 1,3", "reduce_scatter 12 on 1,3",
                                           "barrier ? on 1,3", "send 10 from 1 to 3"));
  EXPECT_THAT(trace, has_note("gloo:broadcast"));
  EXPECT_THAT(
      reading(put("dump_2", dump(entry("nccl:all_reduce", 1, "[4000000000,4000000000]", "[1]")))),
      RefusesWith("dump_2", "input_sizes"));
}

TEST_F(FlightRecorder, ARenamedDumpGetsARankThatFitsItsGroups) {
  const Trace trace = trace_at(put("hang.json", dump(entry("nccl:all_reduce", 1, "[1]", "[1]"))));
  EXPECT_THAT(trace.programs.at(0).ranks, ElementsAre(1));
  EXPECT_THAT(trace, has_note("does not end in their rank"));
}

std::string pickled(std::string_view text) {
  return "X"s + static_cast<char>(text.size()) + "\0\0\0"s + std::string(text);
}

TEST_F(FlightRecorder, ReadsAPickleAsItsJson) {
  // The list of shapes is put into the memo while it is empty, and fetched when it is full.
  const std::string pickle =
      "\x80\x02}(" + pickled("pg_config") + "}" + pickled("3") + "}" + pickled("ranks") +
      pickled("[0, 1]") + "ss" + pickled("entries") + "]}(" + pickled("profiling_name") +
      pickled("nccl:all_reduce") + pickled("process_group") + pickled("3") + pickled("") + "\x86" +
      pickled("time_created_ns") + "\x8a\x08\0\0\0\0\0\0\0\x10"s + pickled("duration_ms") +
      "G\x3f\xf8\0\0\0\0\0\0"s + pickled("input_sizes") + "]q\x01](K\x02M\x01\x01" + "ea" +
      pickled("output_sizes") + "h\x01" + pickled("input_dtypes") + "]" + pickled("Long") + "auau.";
  const Trace trace = trace_at(put("dump_0", pickle));
  EXPECT_THAT(calls_in(trace), ElementsAre("all_reduce 4112 on 0,1"));
  EXPECT_NEAR(in_microseconds(*list_calls(trace)[0].calls[0].measured_transit), 1500, 1e-6);
  EXPECT_EQ(traces::pickle_to_json("\x80\x02(J\xff\xff\xff\xffN\x88]q\x01K\x07"
                                   "ah\x01t.",
                                   ""),
            "[-1,null,true,[7],[7]]");
  expect_damage_is_refused(traces::flight_recorder, pickle);
}

TEST_F(FlightRecorder, RefusesAPickleThatIsNotSmallPlainData) {
  const auto unpickling = [](const std::string& body) {
    return [=] { traces::pickle_to_json("\x80\x02" + body + ".", ""); };
  };
  EXPECT_THAT(unpickling("ccollections\nOrderedDict\n)R"), RefusesWith("byte 2", "not plain data"));
  EXPECT_THAT(unpickling("]q\x01h\x01"
                         "a"),
              RefusesWith("32 levels"));
  EXPECT_THAT(unpickling("N" + std::string(100'000, '\x85')), RefusesWith("32 levels"));
  EXPECT_THAT(unpickling("X\xff\xff\xff\x7f"), RefusesWith("cut short"));
  std::string doubling = pickled("word");
  for (int i = 0; i < 30; ++i) doubling += "q\x01h\x01\x86";
  EXPECT_THAT(unpickling(doubling), RefusesWith("memo expands"));
}

/// One process with a kernel of 10 µs, a pause of 30 µs, and one of NCCL's on another stream.
std::string nsight_export(const std::string& kernel, const std::string& ranges) {
  const std::string sql = R"(
      PRAGMA page_size = 512;
      CREATE TABLE StringIds(id, value);
      CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(start, end, globalPid, deviceId, streamId, correlationId, shortName);
      CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME(start, globalTid, correlationId);
      CREATE TABLE NVTX_EVENTS(start, end, globalTid, text, textId, binaryData);
      CREATE TABLE NVTX_PAYLOAD_SCHEMA_ENTRIES(schemaId, name, offset);
      INSERT INTO NVTX_PAYLOAD_SCHEMA_ENTRIES VALUES
          (1, 'NCCL communicator ID', NULL), (1, 'No. of ranks', 8), (1, 'Rank', 12), (1, 'CUDA device', 16),
          (2, 'NCCL communicator ID', NULL), (2, 'Message size [bytes]', 8), (2, 'Peer rank', 16);
      INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
          (1000, 11000, 1 << 24, 0, 7, 1, 1), (41000, 91000, 1 << 24, 0, 8, 2, 2);
      INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (9000, 2 << 24, 2), (550, 1 << 24, 2);
      INSERT INTO StringIds VALUES (1, 'gemm'), (2, ')" +
                          kernel + "');" + ranges;
  sqlite3* database = nullptr;
  sqlite3_open(":memory:", &database);
  EXPECT_EQ(sqlite3_exec(database, sql.c_str(), nullptr, nullptr, nullptr), SQLITE_OK);
  sqlite3_int64 size = 0;
  unsigned char* image = sqlite3_serialize(database, "main", &size, 0);
  std::string bytes(image, image + size);
  sqlite3_free(image);
  sqlite3_close(database);
  return bytes;
}

/// `words` are the 32-bit words of NCCL's struct after the communicator's id.
std::string nvtx_range(int start, std::string_view name, int schema = 0,
                       std::vector<int> words = {}) {
  words.insert(words.begin(), {1, 0, schema, 0, 24, 0, 32, 0, 0xc0, 0});
  std::string blob;
  for (const int word : words) blob += fmt::format("{:08x}", __builtin_bswap32(word));
  return fmt::format("INSERT INTO NVTX_EVENTS VALUES ({}, {}, 1 << 24, '{}', NULL, x'{}');", start,
                     start + 90, name, blob);
}

std::string created_communicator() {
  return nvtx_range(0, "ncclCommInitRank", 1, {4, 0, 0});
}

TEST_F(Nsight, AKernelsNameSaysNothingOfTheAlgorithmOrOfTheCall) {
  const std::string ranges =
      created_communicator() + nvtx_range(500, "ncclAllGather", 2, {1 << 28, 0});
  std::vector<Communication> calls;
  for (const char* kernel : {"ncclKernel_AllGather_RING_LL_Sum_int8_t",
                             "ncclDevKernel_AllGather_NVLS_SIMPLE", "ncclDevKernel_SendRecv"}) {
    const Trace trace = trace_at(put("job.sqlite", nsight_export(kernel, ranges)));
    EXPECT_THAT(calls_in(trace), ElementsAre("all_gather 1073741824 on 0,1,2,3"));
    calls.push_back(operation_called(trace.programs[0], kernel).communication);
  }
  EXPECT_THAT(calls, ::testing::Each(calls.front()));
}

TEST_F(Nsight, APauseFollowsWhatEndedLast) {
  const Trace trace =
      trace_at(put("job.sqlite", nsight_export("ncclDevKernel_AllReduce_Sum_f32", "")));
  const Program& program = trace.programs.at(0);
  const Operation& call = operation_called(program, "ncclDevKernel_AllReduce_Sum_f32");
  const Operation& pause = program.operations.at(call.after.at(0));
  EXPECT_NEAR(in_microseconds(*call.duration), 50, 1e-6);
  EXPECT_NEAR(in_microseconds(*pause.duration), 30, 1e-6);
  EXPECT_EQ(program.operations.at(pause.after.at(0)).name, "gemm");
  EXPECT_THAT(trace, has_note("--include-blobs"));
}

TEST_F(Nsight, ReadsTheSendsAndReceivesOfAGroup) {
  const std::string bytes = nsight_export(
      "ncclDevKernel_SendRecv", created_communicator() + nvtx_range(200, "ncclGroupStart") +
                                    nvtx_range(300, "ncclSend", 2, {64, 0, 1}) +
                                    nvtx_range(400, "ncclRecv", 2, {32, 0, 3}) +
                                    nvtx_range(500, "ncclGroupEnd"));
  const Trace trace = trace_at(put("job.sqlite", bytes));
  EXPECT_THAT(calls_in(trace), ElementsAre("send 64 from 0 to 1", "send 32 from 3 to 0"));
  EXPECT_TRUE(
      operation_called(trace.programs[0], "ncclDevKernel_SendRecv").communication.joins_next);
  EXPECT_THAT(reading(put("cut.sqlite", bytes.substr(0, bytes.size() / 2)), "nsys-sqlite"),
              RefusesWith("cut.sqlite", "nsys export"));
  expect_damage_is_refused(traces::nsight, bytes, 13);
}

std::string hccl_call(std::string_view name, double start_us, double megabytes) {
  // The group is the profiler's hash of "group_name_3".
  return fmt::format(
      R"j("hcom_{0}@5862276106100383503":{{"Communication Time Info":{{"Start Timestamp(us)":{1},"Elapse Time(ms)":9}},)j"
      R"j("Communication Bandwidth Info":{{"HCCS":{{"Transit Size(MB)":{2},"Transit Time(ms)":4}},)j"
      R"j("SDMA":{{"Transit Size(MB)":{2},"Transit Time(ms)":4}}}}}})j",
      name, start_us, megabytes);
}

TEST_F(Ascend, WorksOutSizesFromTrafficAndMembersFromTheMetadata) {
  for (const int place : {0, 1}) {
    const std::string rank = fmt::format("worker_{}/", "ab"[place]);
    put(rank + "profiler_metadata.json",
        fmt::format(
            R"({{"distributed_args":{{"world_size":4}},"parallel_group_info":{{"group_name_3":{{"group_rank":{},"global_ranks":[1,3]}}}}}})",
            place));
    // The members' slices of the all-reduce are uneven, and the first rank sends to the second.
    put(rank + "ASCEND_PROFILER_OUTPUT/communication.json",
        R"({"step1":{"collective":{"Total Op Info":{},)" + hccl_call("allGather__503_0_1", 0, 50) +
            "," + hccl_call("allReduce__503_1_1", 10000, 80 - place) + R"(},"p2p":{)" +
            hccl_call("batchSendRecv__503_2_1", 20000, 8 * place) + "}}}");
    put(rank + "ASCEND_PROFILER_OUTPUT/communication_matrix.json",
        fmt::format(
            R"j({{"step1":{{"p2p":{{"batchsendrecv-top1@5862276106100383503":{{"{0}-{0}":{{"Transport Type":"LOCAL",)j"
            R"j("Transit Size(MB)":8.000008,"Op Name":"hcom_batchSendRecv__503_2_1"}}}}}}}}}})j",
            place));
  }
  const Trace trace = trace_at(folder);
  EXPECT_EQ(trace.library, "hccl");
  EXPECT_THAT(trace, ::testing::Not(has_note("skipped")));
  EXPECT_THAT(calls_in(trace),
              ElementsAre("all_gather 100000000 on 1,3", "all_reduce 80000000 on 1,3",
                          "send 8000000 from 1 to 3"));
  EXPECT_NEAR(in_microseconds(*list_calls(trace)[0].calls[0].measured_transit), 4000, 1e-6);
  EXPECT_THAT(reading(put("huge.json",
                          R"({"s":{"c":{)" + hccl_call("allGather__503_0_1", 0, 1e30) + "}}}")),
              RefusesWith("huge.json:1", "HCCS", "MB"));
}

TEST_F(Ascend, ATableCountsACallOnceAndTimesOneLink) {
  const std::string table =
      "comm_group;op_name;start_timestamp_us;elapsed_time_ms;link_type;link_transit_size_mb;link_"
      "transit_time_ms;matrix_rank_pairs\n"
      "7;hcom_reduceScatter__007_0_1;10,5;30;HCCS;300;16,5;\"2-0;2-1;2-2;2-3\"\n"
      "7;hcom_reduceScatter__007_0_1;10,5;30;SDMA;300;16,5;\"2-0;2-1;2-2;2-3\"\n";
  const Trace trace = trace_at(put("calls.csv", table));
  EXPECT_THAT(calls_in(trace), ElementsAre("reduce_scatter 400000000 on 0,1,2,3"));
  EXPECT_THAT(trace.programs[0].ranks, ElementsAre(2));
  EXPECT_NEAR(in_microseconds(*list_calls(trace)[0].calls[0].measured_transit), 5500, 1e-6);
  EXPECT_THAT(reading(put("bad.csv", table + "7;hcom_allGather__007_1_1;50;-1;;0;0;\n")),
              RefusesWith("bad.csv:4", "time"));
  expect_damage_is_refused(traces::ascend_table, table, 3);
}

TEST_F(PublishedAscend, ThePastedTableHas38Calls) {
  const Trace trace = trace_at(data_path("core/ascend-910b-hccl-ops.txt"));
  const auto calls = calls_in(trace);
  EXPECT_EQ(calls.size(), 38);
  EXPECT_THAT(calls, IsSupersetOf({"reduce_scatter 15284318208 on 0,1,2,3,4,5,6,7",
                                   "all_gather 7642159104 on 0,1,2,3,4,5,6,7",
                                   "all_gather 768 on 0,1,2,3,4,5,6,7"}));
  EXPECT_EQ(
      std::ranges::count_if(calls, [](const std::string& call) { return call.ends_with(" on 0"); }),
      24);
  const auto link_ms = [&](std::string_view name) {
    return in_microseconds(*operation_called(trace.programs[0], name).communication.transit) / 1000;
  };
  EXPECT_NEAR(link_ms("hcom_reduceScatter__877_0_1"), 105.42, 0.01);
  EXPECT_NEAR(link_ms("hcom_allGather__877_1_1"), 49.19, 0.01);
}

TEST_F(PublishedAscend, ProfilesOfTwoAgesGiveTheirCalls) {
  EXPECT_THAT(calls_in(trace_at(data_path("ascend/pp2dp2"))),
              IsSupersetOf({"reduce_scatter 880932864 on 0,1", "all_gather 311164928 on 2,3",
                            "all_reduce 622329856 on 1,3", "all_reduce 4 on 0,1,2,3",
                            "all_gather 384 on 0,1,2,3", "send 8388608 from 0 to 2",
                            "send 8388608 from 3 to 1"}));
  EXPECT_THAT(calls_in(trace_at(data_path("ascend/tp8_roce"))),
              IsSupersetOf({"all_reduce 167772160 on 0,1,2,3,4,5,6,7",
                            "reduce_scatter 167772160 on 0,1,2,3,4,5,6,7",
                            "all_reduce 131072000 on 1,9", "send 20971520 from 0 to 8"}));
}

}  // namespace
}  // namespace collsim::format_tests::profiles
