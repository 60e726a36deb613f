#include "calibration/readers/reading.hpp"

namespace collsim {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string record =
    R"({"name":"allreduce", "kernel":2, "ranks":16, "ranksPerNode":8, "size":4096, "time":7.5, )"
    R"("target":"latency"})";
const std::string hccl_header =
    "data_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:\n";

TEST(Mscclpp, FindsRecordsAmongPageText) {
  const auto page = read("A page {with braces}\n|\n" + record + "\n|\n" + record.substr(0, 40));
  EXPECT_EQ(shape_of(page.only()), "all_reduce 16..16 2x8");
  EXPECT_EQ(samples_of(page.only()), "4096:7.5");
  EXPECT_EQ(page.only().library, "mscclpp");
  EXPECT_EQ(page.only().algorithm, "kernel2");
  EXPECT_EQ(page.only().launch, Launch::graph);
  EXPECT_TRUE(page.only().samples[0].is_latency_check);
  EXPECT_EQ(page.only().samples[0].line, 3);
  EXPECT_THAT(page.warnings, ElementsAre(HasSubstr("log:5: an incomplete record")));
}

TEST(Mscclpp, PlacesErrorsOnTheRecordsLine) {
  EXPECT_THAT(reading(record + "\n" + R"({"name":"allreduce", "kernel":1})"),
              RefusesWith("log:2:", "\"ranks\" is missing"));
}

TEST(HcclTest, ReadsEachTable) {
  const auto log = read("mpirun -n 8 ./bin/all_gather_test -b 8K\n" + hccl_header +
                        "8192 | 30.5 | 0.27 | success\n" + hccl_header +
                        "8192 | 40.5 | 0.20 | failed\n16384 | 4");
  ASSERT_EQ(log.runs.size(), 2);
  EXPECT_EQ(shape_of(log.runs[0]), "all_gather 0..0 0x0");
  EXPECT_EQ(log.runs[0].library, "hccl");
  EXPECT_EQ(shape_of(log.runs[1]), "? 0..0 0x0");
  EXPECT_EQ(samples_of(log.runs[1]), "8192:40.5");
  EXPECT_THAT(log.warnings, ElementsAre(HasSubstr("log:5: the result was wrong"),
                                        HasSubstr("log:6: the row is cut off")));
}

TEST(HcclTest, RefusesTheEmulatorsTimes) {
  EXPECT_THAT(reading(hccl_header + "8192 | 1000.00 | 0.01 | NULL\n16384 | 1000.00 | 0.02 | NULL"),
              RefusesWith("log:2:", "emulator"));
}

TEST(ReadMeasurements, SaysWhatToGive) {
  EXPECT_THAT(reading(""), RefusesWith("log: no measurements", "nccl-tests", "time_us"));
  EXPECT_THAT(reading(record, "table"), RefusesWith("no measurements", "time_us"));
  EXPECT_THAT(reading(record, "mscclp"), RefusesWith("Did you mean 'mscclpp'"));
}

}  // namespace
}  // namespace collsim
