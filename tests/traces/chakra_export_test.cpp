// What ASTRA-sim needs of an export. Its own run is no part of the tests.

#include <fstream>

#include "call_order.hpp"
#include "collsim/core/file_kind.hpp"
#include "collsim/traces/write_chakra.hpp"
#include "traces/format_support.hpp"

namespace collsim::format_tests {
namespace chakra_export {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAreArray;

class ChakraExport : public FormatTest {
 protected:
  Trace native(std::string_view groups, std::string_view programs, int ranks = 4) const {
    return trace_at(put(
        "source.json",
        fmt::format(
            R"({{"format": "collsim-trace", "version": 1, "ranks": {}, "groups": {{{}}}, "programs": [{}]}})",
            ranks, groups, programs)));
  }

  Trace exported(const Trace& trace) const {
    Warnings warnings;
    std::filesystem::create_directory(folder + "/out");
    write_chakra(trace, folder + "/out/step", warnings);
    return trace_at(folder + "/out");
  }

  std::string bytes_of(const std::string& name) const {
    std::ifstream file(folder + "/out/" + name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  /// The export as another program sees it, to which collsim's attributes mean nothing.
  Trace as_others_read(int ranks) const {
    for (int rank = 0; rank < ranks; ++rank) {
      const std::string name = fmt::format("step.{}.et", rank);
      std::string bytes = bytes_of(name);
      for (std::size_t at = 0; (at = bytes.find("collsim_", at + 1)) != std::string::npos;) {
        // They get the groups from a file of their own.
        if (bytes.compare(at, 14, "collsim_groups") != 0) bytes[at] = 'x';
      }
      put("others/" + name, bytes);
    }
    return trace_at(folder + "/others");
  }
};

TEST_F(ChakraExport, HoldsOnlyWhatAstraSimRunsAndReadsBackWhole) {
  const Trace trace = native(R"("self": {"size": 1}, "pairs": [[2, 0], [1, 3]])", R"(
      {"ranks": "all", "operations": [
        {"op": "barrier"},
        {"op": "reduce", "size": 4096, "root": 3, "dtype": "bf16"},
        {"op": "gather", "size": 4096},
        {"op": "scatter", "size": 8},
        {"op": "broadcast", "size": 1024},
        {"op": "broadcast", "size": 1024, "duration": "5us"},
        {"op": "alltoall", "splits": [0, 8, 16, 40]},
        {"op": "all_reduce", "size": null},
        {"op": "all_reduce", "group": "self", "size": 64}]})");
  const Trace back = exported(trace);
  for (const Program& program : back.programs) {
    ASSERT_EQ(program.operations.size(), 9);
    for (std::size_t i = 0; i < program.operations.size(); ++i) {
      Communication call = program.operations[i].communication;
      const Communication& original = trace.programs[0].operations[i].communication;
      EXPECT_EQ(back.groups[call.group].name, trace.groups[original.group].name);
      call.group = original.group;
      EXPECT_EQ(call, original) << i;
    }
  }
  EXPECT_THAT(calls_in(as_others_read(4)),
              ElementsAre("all_reduce 1 on 0,1,2,3", "reduce_scatter 4096 on 0,1,2,3",
                          "all_gather 4096 on 0,1,2,3", "all_gather 256 on 0,1,2,3",
                          "all_gather 1024 on 0,1,2,3", "broadcast 1024 on 0,1,2,3",
                          "alltoall 64 on 0,1,2,3", "all_reduce 1 on 0,1,2,3"));
  EXPECT_FALSE(contains(bytes_of("step.0.et"), "process_group:init"));
}

TEST_F(ChakraExport, ListsItsGroupsInAFile) {
  exported(native(
      R"("pairs": [[2, 0], [1, 3]])",
      R"({"ranks": "all", "operations": [{"op": "all_reduce", "group": "pairs", "size": 64}]})"));
  EXPECT_EQ(bytes_of("step.groups.json"), "{\n  \"1\": [2, 0],\n  \"2\": [1, 3]\n}\n");
  EXPECT_EQ(file_kind_of(bytes_of("step.groups.json")), FileKind::chakra_groups);
}

TEST_F(ChakraExport, GivesAllRanksAGroupOfTheirOwnBesideOthers) {
  exported(native(R"("pair": "0-1")", R"({"ranks": "0-1", "operations": [
      {"op": "barrier", "group": "pair"}, {"op": "barrier"}]})",
                  3));
  EXPECT_THAT(bytes_of("step.groups.json"), ::testing::HasSubstr("[0, 1, 2]"));
}

TEST_F(ChakraExport, RanksThatWereNotRecordedGetTheirSideOfEachCall) {
  const Trace trace = native("", R"({"ranks": 1, "operations": [
      {"op": "send", "peer": 0, "size": 8}, {"op": "all_reduce", "size": 64}]})",
                             2);
  const Trace back = exported(trace);
  EXPECT_EQ(back.programs.size(), 1);
  EXPECT_THAT(calls_in(back), UnorderedElementsAreArray(calls_in(trace)));
  const Trace whole = as_others_read(2);
  EXPECT_EQ(whole.programs.size(), 2);
  EXPECT_EQ(whole.programs[0].operations.front().kind, OperationKind::receive);
  EXPECT_THAT(calls_in(whole), UnorderedElementsAreArray(calls_in(trace)));
}

TEST_F(ChakraExport, RanksMakeTheirCollectivesInOneOrder) {
  // Each rank is ready first for the call that the other comes to last.
  const auto program = [](int rank, const char* late) {
    return fmt::format(
        R"({{"ranks": {}, "operations": [{{"op": "compute", "stream": "{}", "duration": "{}ms"}},
        {{"op": "all_reduce", "group": "a", "stream": "a", "size": 64}},
        {{"op": "all_reduce", "group": "b", "stream": "b", "size": 64}}]}})",
        rank, late, 2 - rank);
  };
  const Trace trace =
      native(R"("a": "0-1", "b": "0-1")", program(0, "a") + "," + program(1, "b"), 2);
  for (const std::vector<OrderedCall>& calls : order_calls(trace)) {
    EXPECT_THAT(calls, ElementsAre(::testing::Field(&OrderedCall::operation, 2),
                                   ::testing::Field(&OrderedCall::operation, 1)));
  }
  EXPECT_THAT(exported(trace).programs[1].operations[1].after, ::testing::IsEmpty());
  const Trace others = as_others_read(2);
  const Operation& last = others.programs[1].operations.back();
  EXPECT_EQ(others.groups[last.communication.group].name, "a");
  EXPECT_THAT(last.after, ElementsAre(1));
}

TEST_F(ChakraExport, ACollectiveWaitsForTheSendThatItsPeerNeeds) {
  exported(native("", R"(
      {"ranks": 0, "operations": [{"op": "compute", "duration": "1ms"},
        {"op": "send", "peer": 1, "size": 8}, {"op": "barrier", "stream": "other"}]},
      {"ranks": 1, "operations": [{"op": "receive", "peer": 0, "size": 8}, {"op": "barrier"}]})",
                  2));
  EXPECT_THAT(as_others_read(2).programs[0].operations.back().after, ElementsAre(1));
}

TEST_F(ChakraExport, OfTheFirstReleaseStillOpens) {
  const std::string stored = source_path("tests/traces/chakra_version1");
  EXPECT_THAT(calls_in(trace_at(stored)),
              UnorderedElementsAreArray(
                  {"all_gather 4096 on 0,1", "reduce 64 on 1,0", "send 8 from 0 to 1"}));
  std::filesystem::copy(stored, folder + "/out");
  EXPECT_EQ(file_kind_of(bytes_of("step.0.et")), FileKind::chakra);
}

}  // namespace
}  // namespace chakra_export
}  // namespace collsim::format_tests
