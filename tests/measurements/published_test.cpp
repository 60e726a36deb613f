#include "measurements/reading.hpp"

namespace collsim {
namespace {

using PublishedMeasurements = WithData;

Reading read_data(const std::string& relative) {
  const TextFile file = read_text_file(data_path(relative));
  return read(file.text, file.name);
}

std::size_t count_rows(const Reading& file) {
  std::size_t rows = 0;
  for (const Run& run : file.runs) rows += run.samples.size();
  return rows;
}

void expect_as_indexed(const Run& run, const CsvRow& expected) {
  EXPECT_LE(run.least_ranks, std::stoi(expected.at("ranks")));
  EXPECT_GE(run.most_ranks, std::stoi(expected.at("ranks")));
  EXPECT_THAT(run.nodes, ::testing::AnyOf(0, std::stoi(expected.at("nodes"))));
  int rows = 0;
  Seconds sum{};
  for (const Sample& sample : run.samples) {
    if (sample.size == 0) continue;
    ++rows;
    sum += sample.time;
  }
  EXPECT_EQ(rows, std::stoi(expected.at("nonzero_rows")));
  EXPECT_NEAR(in_microseconds(sum), std::stod(expected.at("sum_out_of_place_us")), 0.01);
}

TEST_F(PublishedMeasurements, LogsMatchTheirIndex) {
  for (const CsvRow& expected : read_expected(data_path("logs/index.csv"))) {
    SCOPED_TRACE(expected.at("file"));
    const Reading log = read_data("logs/" + expected.at("file"));
    EXPECT_THAT(log.warnings, ::testing::Each(::testing::HasSubstr("from the file's name")));
    const std::string& indexed = expected.at("collective");
    for (const auto& run : log.runs) {
      EXPECT_THAT(split(indexed == "send_recv_oneway" ? "send" : std::string_view(indexed), ";"),
                  ::testing::Contains(name_of(run.collective.value())));
    }
    if (!expected.at("ranks").empty()) expect_as_indexed(log.only(), expected);
  }
}

TEST_F(PublishedMeasurements, SetsHaveTheirPoints) {
  for (const std::string folder : {"measurements/", "faults/"}) {
    for (const CsvRow& expected : read_expected(data_path(folder + "index.csv"))) {
      SCOPED_TRACE(expected.at("file"));
      const Reading set = read_data(folder + expected.at("file"));
      EXPECT_EQ(count_rows(set), std::stoul(expected.at("points")));
      EXPECT_THAT(set.warnings, ::testing::IsEmpty());
    }
  }
}

TEST_F(PublishedMeasurements, PastedFilesWorkUnedited) {
  std::vector<std::string> libraries;
  for (const auto& run : read_data("core/a100x4-nccl-2.18-vs-2.20.txt").runs) {
    EXPECT_EQ(shape_of(run), "all_reduce 4..4 1x4");
    libraries.push_back(run.library);
  }
  EXPECT_THAT(libraries,
              ::testing::ElementsAre("nccl@2.18.5", "nccl@2.20.5", "nccl@2.18.5", "nccl@2.20.5"));
  EXPECT_EQ(shape_of(read_data("core/aws-p3dn-2n-all-reduce.txt").only()), "all_reduce 16..16 0x0");
}

TEST_F(PublishedMeasurements, EveryRowIsRead) {
  for (const auto& [file, rows] :
       std::map<std::string, std::size_t>{{"core/aws-p3dn-2n-all-reduce.txt", 28},
                                          {"core/h200-nvl4-all-reduce.vidur.txt", 100},
                                          {"core/azure-ndv4-mscclpp.txt", 19},
                                          {"mscclpp/perf_ndmv4.jsonl", 19},
                                          {"ascend/hccl_test_allreduce_8npu_doc.txt", 14},
                                          {"logs/wh8-h100-all_reduce_g4_auto.log", 6}}) {
    const Reading found = read_data(file);
    EXPECT_EQ(count_rows(found), rows) << file;
    EXPECT_THAT(found.warnings, ::testing::IsEmpty()) << file;
  }
}

}  // namespace
}  // namespace collsim
