#include "traces/round_trip.hpp"

namespace collsim::format_tests {
namespace {

class PublishedTraces : public FormatTest, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(data_path("index.csv"))) GTEST_SKIP() << "COLLSIM_DATA is absent";
    FormatTest::SetUp();
  }
};

const std::vector<const char*> published_trace_folders{
    "aicb-csv", "chakra",      "flight-recorder", "kineto",        "nccl-inspector",
    "nccl-log", "nsys-sqlite", "pytorch-et",      "simai-workload"};

void expect_records(const std::map<std::string, traces::RecordTotals>& records,
                    const std::vector<CsvRow>& expected) {
  std::map<std::string, traces::RecordTotals> left;
  for (const auto& [name, totals] : records) left[folded(name)] = totals;
  for (const CsvRow& row : expected) {
    if (row.at("collective") == "none") continue;
    SCOPED_TRACE(row.at("collective"));
    const traces::RecordTotals totals = left[folded(row.at("collective"))];
    left.erase(folded(row.at("collective")));
    EXPECT_EQ(totals.count, to_integer(row.at("count")));
    EXPECT_EQ(totals.bytes, to_integer(row.at("total_bytes")));
    if (const auto time = to_number(row.at("total_duration_us"))) {
      EXPECT_NEAR(in_microseconds(totals.duration.value_or(Seconds{})), *time, 0.01);
    }
  }
  EXPECT_THAT(left, ::testing::IsEmpty());
}

TEST_P(PublishedTraces, EachFileYieldsItsRecordsAndSurvivesARoundTrip) {
  std::map<std::string, std::vector<CsvRow>> files;
  for (const CsvRow& row : read_expected(data_path("traces/expected.csv"))) {
    const std::string_view its_folder = split(row.at("file"), "/").at(1);
    ASSERT_THAT(published_trace_folders, ::testing::Contains(its_folder));
    if (its_folder == GetParam()) files[data_path(row.at("file"))].push_back(row);
  }
  ASSERT_FALSE(files.empty());
  for (const auto& [path, expected] : files) {
    SCOPED_TRACE(path);
    Warnings warnings;
    const SourcedTrace read = read_sourced_trace({&path, 1}, "", warnings);
    expect_records(read.files.at(0).records, expected);
    expect_round_trip(read.trace, folder);
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, PublishedTraces, ::testing::ValuesIn(published_trace_folders),
                         [](const auto& format) { return folded(format.param); });

TEST_F(PublishedTraces, AProfileAndAnExecutionTraceOfOneRunHoldTheSameCalls) {
  const Trace profile = trace_at(data_path("traces/kineto/v100-dlrm-2023-8rank"));
  EXPECT_EQ(calls_in(profile).size(), 8);
  EXPECT_EQ(calls_in(profile),
            calls_in(trace_at(data_path("traces/pytorch-et/v100-dlrm-2023-8rank"))));
  // These ranks shared a host, and so a clock, on which their steps began this far apart.
  const std::vector<double> starts{5469, 0, 6887, 695, 2844, 2990, 6875, 7513};
  for (int rank = 0; rank < 8; ++rank) {
    EXPECT_NEAR(in_microseconds(profile.programs.at(rank).start), starts[rank], 3);
  }
  expect_round_trip(profile, folder);
}

TEST_F(PublishedTraces, RanksThatLostRecordsAreMatched) {
  // Each of two ranks kept 10 calls, and 5 of those end at the same time on both.
  EXPECT_EQ(calls_in(trace_at(data_path("traces/kineto/sampled-2023-128rank"))).size(), 15);
  const Trace inspected = trace_at(data_path("traces/nccl-inspector/allreduce-4rank-rtx4090"));
  // The four files hold 7593 records of 2163 different numbers.
  EXPECT_EQ(calls_in(inspected).size(), 2163);
  EXPECT_THAT(inspected, has_note(fmt::format("{} records that a member lacks", 4 * 2163 - 7593)));
  const Trace hung = trace_at(data_path("traces/flight-recorder/megatron-16rank-pp2"));
  EXPECT_THAT(hung, has_note("ranks 9,14 of 16 are missing"));
  expect_round_trip(hung, folder);
}

TEST_F(PublishedTraces, NoMeasurementOrTopologyPassesForATrace) {
  for (const char* other : {"logs", "measurements", "faults", "topologies", "mscclpp"}) {
    EXPECT_FALSE(is_trace(data_path(other))) << other;
  }
}

}  // namespace
}  // namespace collsim::format_tests
