#include <nlohmann/json.hpp>

#include "capture/jobs.hpp"

namespace collsim {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAreArray;

class MpiCapture : public WithJobs {
 protected:
  void SetUp() override {
    WithJobs::SetUp();
    if (!is_built("capture_mpi_job")) GTEST_SKIP() << "MPI is not installed";
  }

  nlohmann::json json_of(std::string_view line) const {
    const ShellResult result = shell(fmt::format("collsim {} --json", line));
    EXPECT_THAT(result, ExitsWith(0)) << line;
    return nlohmann::json::parse(result.out);
  }
};

TEST_F(MpiCapture, RecordsEveryCollectiveInItsGroup) {
  ASSERT_THAT(shell("collsim capture -o out -- mpirun -n 4 capture_mpi_job collectives"),
              ExitsWith(0));
  const Trace trace = read();
  EXPECT_EQ(trace.library, "mpi");
  EXPECT_EQ(trace.gpus_per_node, 4);
  EXPECT_THAT(call_lines(trace),
              UnorderedElementsAreArray(
                  {"all_reduce 4000 on 0,1,2,3", "broadcast 80 from 1 on 0,1,2,3",
                   "reduce 80 from 2 on 0,1,2,3", "all_gather 480 on 0,1,2,3",
                   "reduce_scatter 640 on 0,1,2,3", "alltoall 800 on 0,1,2,3",
                   "gather 960 from 3 on 0,1,2,3", "scatter 1120 from 0 on 0,1,2,3",
                   "gather 40 from 1 on 0,1,2,3", "alltoall 40 on 0,1,2,3", "barrier on 0,1,2,3",
                   "all_reduce 320 on 0,1", "all_reduce 320 on 2,3", "broadcast 360 from 2 on 2,0",
                   "broadcast 360 from 3 on 3,1", "barrier on 0,1,2,3"}));
  EXPECT_EQ(trace.groups.size(), 4);
  EXPECT_THAT(trace.notes, Contains(HasSubstr("MPI_Scan (4)")));
  const std::vector<Bytes> splits{4, 8, 12, 16};
  EXPECT_TRUE(std::ranges::any_of(trace.programs[2].operations, [&](const Operation& operation) {
    return operation.communication.splits == splits;
  }));
}

TEST_F(MpiCapture, RecordsMessagesOfEveryKindFromInsideTheLauncher) {
  ASSERT_THAT(shell("mpirun -n 4 collsim capture -o out -- capture_mpi_job messages"),
              ExitsWith(0));
  std::vector<std::string> expected;
  for (int rank = 0; rank < 4; ++rank) {
    for (const int size : {100, 100'000, 150'000, 200, 300, 300, 400}) {
      expected.push_back(fmt::format("send {} {}>{}", size, rank, (rank + 1) % 4));
    }
  }
  const Trace trace = read();
  EXPECT_THAT(call_lines(trace), UnorderedElementsAreArray(expected));
  EXPECT_THAT(trace.notes, Contains(HasSubstr("failed or were cancelled, left out (8)")));
}

TEST_F(MpiCapture, KeepsWhatAKilledJobHadRecorded) {
  EXPECT_THAT(shell("collsim capture -o out -- mpirun -n 4 capture_mpi_job die"),
              ExitsWith(3, "What it had recorded is in out"));
  const Trace trace = read();
  EXPECT_EQ(call_lines(trace), std::vector<std::string>(50, "all_reduce 4 on 0,1,2,3"));
  EXPECT_THAT(trace.notes, Contains(HasSubstr("rank 2 breaks off outside any call")));
  EXPECT_THAT(trace.notes, Contains(HasSubstr("ranks 0-1,3 breaks off in all_reduce")));
}

TEST_F(MpiCapture, LeavesTheJobAloneWhenTheLogIsFull) {
  EXPECT_THAT(shell("collsim capture -o out --limit 4K -- mpirun -n 2 capture_mpi_job sum 8 1000"),
              ExitsWith(0, "The job goes on"));
  EXPECT_THAT(call_lines(read()).size(), ::testing::AllOf(::testing::Gt(30), ::testing::Lt(100)));
}

}  // namespace
}  // namespace collsim
