#include "measurements/reading.hpp"

namespace collsim {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string header = "collective,nodes,gpus_per_node,size_bytes,time_us\n";
const std::string semicolons = "collective;nodes;gpus_per_node;size_bytes;time_us\n";

TEST(PlainTable, ReadsEverySpelling) {
  for (const std::string& text : {
           header + "all_reduce,2,8,1048576,1234.5",
           header + "\"AllReduce\", 2.0, 8,\"1,048,576\",\"1,234.5\",\r\n",
           "Cluster A,,\n\n" + header + "# first try\n,,,,\nall_reduce,2,8,1M,1.2345ms\nThe end",
           "# " + header + "all_reduce,2,8,1 MiB,1.2345e3",
           semicolons + "all_reduce;2;8;1.048.576;1234,5",
           semicolons + "all_reduce;2;8;1048576;1234.5",
           std::string("Time (µs)\tSize Bytes\tGPUs per node\tNODES\tCollective\n"
                       "1234.5\t1 048 576\t8\t2\tall_reduce"),
           std::string("| collective | nodes | gpus_per_node | size_bytes | time_us |\n"
                       "|---|--:|--:|--:|--:|\n| `all_reduce` | 2 | 8 | 1M | **1234.5** |"),
       }) {
    const auto table = read(text);
    EXPECT_EQ(shape_of(table.only()), "all_reduce 16..16 2x8") << text;
    EXPECT_EQ(samples_of(table.only()), "1048576:1234.5") << text;
    EXPECT_THAT(table.warnings, ::testing::IsEmpty()) << text;
  }
}

TEST(PlainTable, GathersEqualConditionsWhereverTheyStand) {
  const auto table = read(
      "collective,nodes,gpus_per_node,size_bytes,time_us,library,launch,algorithm,protocol\n"
      "all_reduce,1,8,8,10,nccl@2.27.3,graph,Ring,LL\n"
      "all_reduce,1,8,8,20\n"
      "all_reduce,1,8,16,11,nccl@2.27.3,graph,ring,ll\n" +
      header + "all_reduce,1,8,0,0\n");
  ASSERT_EQ(table.runs.size(), 2);
  EXPECT_EQ(samples_of(table.runs[0]), "8:10 16:11");
  EXPECT_EQ(table.runs[0].library, "nccl@2.27.3");
  EXPECT_EQ(table.runs[0].launch, Launch::graph);
  EXPECT_EQ(table.runs[0].algorithm, "ring");
  EXPECT_EQ(table.runs[0].protocol, "ll");
  EXPECT_EQ(samples_of(table.runs[1]), "8:20 0:0");
  EXPECT_EQ(table.runs[1].where.line, 3);
}

TEST(PlainTable, SettlesAnAmbiguousMarkByOtherCellsOrRefuses) {
  const std::string ambiguous = semicolons + "reduce;1;8;8;1.234\n";
  EXPECT_EQ(samples_of(read(ambiguous + "reduce;1;8;16;2,5").only()), "8:1234 16:2.5");
  EXPECT_EQ(samples_of(read(ambiguous + "reduce;1;8;16;2.5").only()), "8:1.234 16:2.5");
  EXPECT_THAT(reading(ambiguous), RefusesWith("log:2:", "decimals or thousands"));
}

TEST(PlainTable, RefusesBadRows) {
  for (const auto& [cells, complaint] :
       std::map<std::string, std::string>{{"all_reduce,1,8,8,NaN", "not a measured time"},
                                          {"all_reduce,1,8,8,-1", "not a measured time"},
                                          {"all_reduce,1,8,8,", "no time_us"},
                                          {"all_reduce,1,8,8,12,5", "6 cells"},
                                          {"all_reduce,0,8,8,1", "nodes is '0'"},
                                          {"all_reduce,4000000,8,8,1", "nodes is"},
                                          {"all_reduce,1,8,big,1", "not a size"},
                                          {"all_reduce 1 8 8 1", "unknown collective"},
                                          {"all_redcue,1,8,8,1", "Did you mean 'all_reduce'"}}) {
    EXPECT_THAT(reading(header + cells), RefusesWith("log:2:", complaint.c_str()));
  }
}

TEST(PlainTable, NamesWhatIsWrongWithTheHeader) {
  EXPECT_THAT(reading("collective,nodes,size_bytes,time_us\n"),
              RefusesWith("log:1:", "gpus_per_node is missing"));
  EXPECT_THAT(reading("nodes," + header), RefusesWith("nodes appears twice"));
  EXPECT_THAT(reading(header), RefusesWith("no measurements", "rows under the header"));
  EXPECT_THAT(read("algoritm," + header + "ring,reduce,1,8,8,1").warnings,
              ElementsAre(HasSubstr("'algoritm' is not used")));
}

TEST(PlainTable, WarnsOfARowThatIsCutShort) {
  EXPECT_THAT(read(header + "reduce,1,8,8,1\nreduce,1").warnings, ElementsAre(HasSubstr("log:3:")));
}

TEST(Vidur, TakesTheMedianInMilliseconds) {
  const auto table = read(
      ",time_stats.send_recv.mean,time_stats.send_recv.median,num_workers,size,collective,"
      "devices_per_node\n0,0.5,0.024,2,2048,send_recv,1\n");
  EXPECT_EQ(shape_of(table.only()), "send 2..2 2x1");
  EXPECT_EQ(samples_of(table.only()), "2048:24");
  EXPECT_TRUE(table.only().is_kernel_time);
  EXPECT_EQ(table.only().data_type, DataType::float16);
}

TEST(Vidur, ReadsAPastedDatasetViewer) {
  const auto page = read(
      "Dataset Viewer\n\ntime_stats.nccl:all_reduce.median float64 0.01 0.2\t"
      "num_workers int64 4 4\tsize int64 2 2.1M\tcollective stringclasses 1 value\t"
      "devices_per_node int64 4 4\n0.03\t4\t10,240\tall_reduce\t4\n\nDownloads: 2\n");
  EXPECT_EQ(samples_of(page.only()), "10240:30");
}

TEST(Aiconfigurator, ConvertsElementsAndMilliseconds) {
  const auto table = read(
      "version,device,op_name,kernel_source,nccl_dtype,num_gpus,message_size,latency\n"
      "2.27.3,A100,all_gather,NCCL,half,4,256,0.009\n"
      "2.27.3,A100,all_gather,NCCL,int8,4,256,0.008\n");
  ASSERT_EQ(table.runs.size(), 2);
  EXPECT_EQ(shape_of(table.runs[0]), "all_gather 4..4 0x0");
  EXPECT_EQ(samples_of(table.runs[0]), "512:9");
  EXPECT_EQ(samples_of(table.runs[1]), "256:8");
  EXPECT_EQ(table.runs[0].library, "nccl@2.27.3");
  EXPECT_EQ(table.runs[0].launch, Launch::thread);
}

}  // namespace
}  // namespace collsim
