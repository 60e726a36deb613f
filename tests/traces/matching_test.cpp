#include <random>
#include <set>

#include <zlib.h>

#include "matching/assemble.hpp"
#include "traces/kineto_file.hpp"
#include "traces/round_trip.hpp"

namespace collsim::format_tests {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// A rank that all-reduces these sizes, and has no times.
traces::RecordedFile untimed_rank(int rank, const std::vector<Bytes>& sizes,
                                  traces::RecordedGroup group = {}) {
  traces::RecordedRank recorded{
      .rank = rank, .program = {.streams = {{"main"}}}, .groups = {group}};
  for (const Bytes size : sizes) {
    recorded.program.operations.push_back(
        {.kind = OperationKind::collective, .communication = {.size = size}});
  }
  return {fmt::format("rank{}", rank), {.ranks = {recorded}}};
}

Trace assembled(std::vector<traces::RecordedFile> files) {
  traces::Remarks remarks;
  return traces::assemble_trace(std::move(files), remarks);
}

std::vector<Bytes> sizes_of_calls(const Trace& trace) {
  const std::vector<CallSeries> series = list_calls(trace);
  std::vector<Bytes> sizes;
  for (const TraceCall& call : series.at(0).calls) sizes.push_back(*call.size);
  return sizes;
}

TEST(Matching, WindowsMayStartAtDifferentCalls) {
  const Trace trace = assembled({untimed_rank(0, {1, 2, 3, 4}), untimed_rank(1, {3, 4, 5, 6})});
  EXPECT_THAT(sizes_of_calls(trace), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(trace, has_note("4 records that a member lacks"));
}

TEST(Matching, RecordsThatEachRankLostAreFoundOnTheOthers) {
  EXPECT_THAT(sizes_of_calls(assembled({untimed_rank(0, {1, 1, 2, 4, 5, 6, 7, 8, 9}),
                                        untimed_rank(1, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}),
                                        untimed_rank(2, {1, 1, 2, 3, 4, 5, 6, 7, 9})})),
              ElementsAre(1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
}

/// Four ranks that each lost a fifth of one run's records: collectives in two groups, and messages.
/// Sizes tell the calls apart.
std::vector<traces::RecordedFile> lossy_run(unsigned seed, bool is_timed, std::set<Bytes>& kept) {
  std::mt19937 random(seed);
  std::vector<traces::RecordedFile> files;
  for (int rank = 0; rank < 4; ++rank) {
    files.push_back(untimed_rank(rank, {}, {"pair", {rank / 2 * 2, rank / 2 * 2 + 1}}));
    files.back().recording.ranks[0].groups.push_back({"all", {0, 1, 2, 3}});
  }
  double end = 0;
  for (int call = 0; call < 40; ++call) {
    const int sort = static_cast<int>(random() % 3);
    end += static_cast<double>(100 + random() % 900);
    for (int rank = 0; rank < 4; ++rank) {
      if (call > 0 && call < 39 && random() % 5 == 0) continue;
      Operation operation{
          .kind = OperationKind::collective,
          .communication = {.group = sort % 2, .size = 2 * call + (sort == 1 ? 0 : rank / 2)}};
      if (sort == 2) {
        operation.kind = rank % 2 == 0 ? OperationKind::send : OperationKind::receive;
        operation.communication.peer = 1 - rank % 2;
      }
      if (is_timed) {
        operation.start = microseconds(end - 50);
        operation.duration = microseconds(50);
      }
      kept.insert(*operation.communication.size);
      traces::RecordedRank& own = files[rank].recording.ranks[0];
      if (!is_timed) own.sequences[static_cast<int>(own.program.operations.size())] = call;
      own.program.operations.push_back(operation);
    }
  }
  return files;
}

TEST(Matching, WhateverIsLostEveryCallIsThereOnce) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::set<Bytes> kept;
    const Trace trace = assembled(lossy_run(seed, seed % 2 == 0, kept));
    std::multiset<Bytes> found;
    for (const CallSeries& series : list_calls(trace)) {
      for (const TraceCall& call : series.calls) found.insert(*call.size);
    }
    ASSERT_EQ(found, std::multiset(kept.begin(), kept.end())) << "seed " << seed;
  }
}

TEST(Matching, NumbersTellEqualCallsApart) {
  auto first = untimed_rank(0, {8, 8, 8});
  auto second = untimed_rank(1, {8, 8, 8});
  first.recording.ranks[0].sequences = {{0, 1}, {1, 2}, {2, 5}};
  second.recording.ranks[0].sequences = {{0, 2}, {1, 4}, {2, 5}};
  const Trace trace = assembled({first, second});
  const std::vector<Operation>& mended = trace.programs[0].operations;
  ASSERT_EQ(mended.size(), 4);
  EXPECT_EQ(mended[2].name, "unrecorded");
  EXPECT_THAT(mended[2].after, ElementsAre(1));
  EXPECT_THAT(mended[3].after, ElementsAre(2));
}

TEST(Matching, OneSizeThatDiffersIsAnErrorUnlessTheJobHung) {
  std::vector files{untimed_rank(0, {8, 8, 8}), untimed_rank(1, {8, 8, 16})};
  EXPECT_THAT([&] { assembled(files); },
              RefusesWith("rank0: rank 0, operation 2", "has 8 bytes", "rank1: rank 1", "has 16"));
  files[0].recording.is_unfinished = true;
  EXPECT_THAT(assembled(files), has_note("is not on rank"));
}

TEST(Matching, AHungJobOpensAndItsCycleIsShown) {
  std::vector<traces::RecordedFile> files;
  for (const int rank : {0, 1}) {
    traces::RecordedRank& own = files.emplace_back(untimed_rank(rank, {8, 8})).recording.ranks[0];
    own.groups = {{"a", {0, 1}}, {"b", {0, 1}}};
    own.program.operations[rank].communication.group = 1;
  }
  EXPECT_THAT([&] { assembled(files); }, RefusesWith("cycle", "rank0: rank 0", "rank1: rank 1"));
  files[0].recording.is_unfinished = true;
  EXPECT_THAT(assembled(files), has_note("cycle"));
}

TEST(Matching, MembersAreFoundFromPlacesOrAssumed) {
  EXPECT_THAT(calls_in(assembled({untimed_rank(6, {8}, {.name = "x", .size = 2, .place = 0}),
                                  untimed_rank(2, {8}, {.name = "x", .size = 2, .place = 1})})),
              ElementsAre("all_reduce 8 on 6,2"));
  auto alone = untimed_rank(5, {8}, {.size = 4});
  alone.recording.world_size = 16;
  const Trace trace = assembled({alone});
  EXPECT_THAT(calls_in(trace), ElementsAre("all_reduce 8 on 4,5,6,7"));
  EXPECT_THAT(trace, has_note("taken to be neighbours"));
}

class Folders : public FormatTest {
 protected:
  void put_rank(int rank, const KinetoFile& file) const {
    put(fmt::format("rank{}.json", rank), file.text());
  }

  static KinetoFile one_call(int rank, int world) {
    KinetoFile file(rank, world);
    file.all_reduce(2, 10, 20);
    return file;
  }

  std::string put_gzipped(const std::string& name, const std::string& text) const {
    const std::string path = put(name, "");
    gzFile out = gzopen(path.c_str(), "wb");
    gzwrite(out, text.data(), text.size());
    gzclose(out);
    return path;
  }

  Trace read(const ReadProgress& progress = {}) {
    return read_trace({&folder, 1}, "", warnings, progress);
  }

  Warnings warnings;
};

TEST_F(Folders, ALateRankIsFoundWhateverTheClocksSay) {
  constexpr int late = 77;
  for (int rank = 0; rank < 160; ++rank) {
    KinetoFile file(rank, 160, 1.7e15 + rank * 7919 % 101 * 1e6);
    file.all_reduce(57, 100, rank == late ? 130 : 4130);
    put_rank(rank, file);
  }
  const Trace trace = read();
  const TraceCall call = list_calls(trace).at(0).calls.at(0);
  EXPECT_EQ(call.size, 228);
  EXPECT_EQ(call.measured_transit, microseconds(30));
  for (const Program& program : trace.programs) {
    EXPECT_EQ(program.start, microseconds(program.ranks[0] == late ? 4000 : 0));
  }
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Folders, WindowsThatAreAStepApartAreToldByTheirTimes) {
  const std::vector<double> ends{1000, 2300, 3100, 4700, 5400, 7100, 7900, 9800};
  for (const int rank : {0, 1}) {
    KinetoFile file(rank, 2, rank * 5e6);
    for (int call = 2 * rank; call < 6 + 2 * rank; ++call) {
      file.all_reduce(1 + call % 2, ends[call] - 100, ends[call] + rank);
    }
    put_rank(rank, file);
  }
  const Trace trace = read();
  EXPECT_THAT(sizes_of_calls(trace), ElementsAre(4, 8, 4, 8));
  EXPECT_NEAR(in_microseconds(trace.programs[1].start), 3100 - 1000 - 1, 1e-6);
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("4 calls ran outside the window"),
                                          HasSubstr("rank0.json: rank 0, operation 1"))));
  expect_round_trip(trace, folder);
}

TEST_F(Folders, CallsThatRanTogetherMustHaveOneSize) {
  for (const int rank : {0, 1}) {
    KinetoFile file(rank, 2, rank * 5e6);
    for (int call = 1; call < 7; ++call) {
      file.all_reduce(call == 3 ? 10 + rank : 1, call * call * 200, call * call * 200 + 100);
    }
    put_rank(rank, file);
  }
  EXPECT_THAT(reading(folder), RefusesWith("rank0.json: rank 0, operation 5", "has 40 bytes",
                                           "rank1.json: rank 1", "has 44"));
}

TEST_F(Folders, AMissingRankIsNamedAndTheRestIsRead) {
  for (const int rank : {0, 1, 3}) put_rank(rank, one_call(rank, 4));
  EXPECT_THAT(calls_in(read()), ElementsAre("all_reduce 8 on 0,1,2,3"));
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("rank0.json: rank 0, operation 1 (all_reduce"),
                                          HasSubstr("rank 2 of 4 is missing"))));
}

TEST_F(Folders, FilesOfOtherRunsAndWindowsAreNotMixedIn) {
  for (const int rank : {0, 1}) put_rank(rank, one_call(rank, 2));
  put("rank1.later.json", one_call(1, 2).text());
  EXPECT_EQ(read().programs.size(), 2);
  EXPECT_THAT(warnings, Contains(HasSubstr("both hold rank 1")));
  put_rank(2, one_call(2, 4));
  EXPECT_THAT(reading(folder), RefusesWith("2 ranks", "rank2.json", "one run"));
}

TEST_F(Folders, FilesAreKnownByContentAndOthersAreCounted) {
  put_gzipped("host1/a", one_call(0, 2).text());
  put("host2/b.gz", "\xEF\xBB\xBF" + one_call(1, 2).text());
  const std::string other = put("README", "timings");
  put("empty", "");
  std::vector<std::size_t> reports;
  const Trace trace = read(
      [&](std::size_t done, std::size_t total) { reports.insert(reports.end(), {done, total}); });
  EXPECT_EQ(trace.programs.size(), 2);
  EXPECT_THAT(reports, ElementsAre(1, 2, 2, 2));
  EXPECT_THAT(trace, has_note("skipped 2 files"));
  EXPECT_TRUE(is_trace(folder));
  EXPECT_FALSE(is_trace(other));
  EXPECT_THAT(reading(other), RefusesWith("README: no trace found", "kineto"));
  EXPECT_THAT(reading(folder + "/absent"), RefusesWith("absent: cannot be read"));
  EXPECT_THAT(reading(folder, "kinet"), RefusesWith("kineto"));
  EXPECT_THAT(reading(folder, "chakra"), RefusesWith("no file in the format chakra"));
}

TEST_F(Folders, ATruncatedArchiveIsRefused) {
  KinetoFile file(1, 2);
  for (int call = 1; call < 200; ++call) file.all_reduce(call, call * 100, call * 100 + 50);
  const std::string path = put_gzipped("rank1.json.gz", file.text());
  std::filesystem::resize_file(path, std::filesystem::file_size(path) / 2);
  put_rank(0, one_call(0, 2));
  EXPECT_THAT(reading(folder), RefusesWith("rank1.json.gz", "rank 1, after", "truncated"));
}

}  // namespace
}  // namespace collsim::format_tests
