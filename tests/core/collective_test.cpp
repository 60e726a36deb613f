#include "collsim/core/collective.hpp"

#include "support.hpp"

namespace collsim {
namespace {

using enum Collective;

TEST(BusFactor, FollowsNcclTests) {
  EXPECT_EQ(bus_factor(all_reduce, 1), 0);
  EXPECT_EQ(bus_factor(all_reduce, 2), 1);
  EXPECT_EQ(bus_factor(all_reduce, 8), 1.75);
  for (const Collective each : {all_gather, reduce_scatter, alltoall, gather, scatter}) {
    EXPECT_EQ(bus_factor(each, 8), 0.875) << name_of(each);
  }
  for (const Collective each : {broadcast, reduce, sendrecv}) {
    EXPECT_EQ(bus_factor(each, 8), 1) << name_of(each);
  }
}

TEST(BusFactor, ScalesAlgorithmBandwidth) {
  EXPECT_DOUBLE_EQ(bus_bandwidth(all_reduce, 8, 8'000'000'000, Seconds(0.04)).GBps(), 350);
}

TEST(Names, AcceptTheUsualSpellings) {
  EXPECT_EQ(collective_names().parse("AllReduce"), all_reduce);
  EXPECT_EQ(collective_names().parse("all_to_all"), alltoall);
  EXPECT_EQ(collective_names().parse("reduce-scatter"), reduce_scatter);
  EXPECT_EQ(name_of(collective_names().parse("bcast")), "broadcast");
}

TEST(Names, SuggestOnlyWhatIsNear) {
  EXPECT_THAT([] { collective_names().parse("all_redcue"); },
              RefusesWith("unknown collective", "Did you mean 'all_reduce'?"));
  const std::array<std::string_view, 2> known{"ring", "tree"};
  EXPECT_STREQ(unknown_name("algorithm", "butterfly", known).what(),
               "unknown algorithm 'butterfly'. Choose from: ring, tree");
}

TEST(DataType, HasItsWidth) {
  for (const auto& [name, size] :
       {std::pair{"fp8", 1}, {"bf16", 2}, {"half", 2}, {"float", 4}, {"int", 4}, {"double", 8}}) {
    EXPECT_EQ(size_of(data_type_names().parse(name)), size) << name;
  }
}

}  // namespace
}  // namespace collsim
