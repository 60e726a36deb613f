#include "collsim/calibration/setup.hpp"

#include "collsim/topology/load.hpp"
#include "support.hpp"

namespace collsim {
namespace {

std::pair<int, int> shape_for(int least_ranks, int most_ranks, int nodes = 0,
                              int gpus_per_node = 0) {
  const collsim::Setup setup{{.topology = load_preset("dgx-a100"), .gpus_per_node = gpus_per_node},
                             nodes};
  Warnings warnings;
  const System system =
      setup.system_for({.least_ranks = least_ranks, .most_ranks = most_ranks}, warnings);
  return {system.topology.node_count(), system.gpus_per_node > 0 ? system.gpus_per_node : 8};
}

TEST(SystemOfARun, FollowsFromTheRanksThatItsRowsAllow) {
  EXPECT_EQ(shape_for(4, 4), std::pair(1, 4));
  EXPECT_EQ(shape_for(16, 16), std::pair(2, 8));
  EXPECT_EQ(shape_for(61, 67), std::pair(8, 8));
  EXPECT_EQ(shape_for(4, 4, 4), std::pair(4, 1));
  EXPECT_EQ(shape_for(8, 8, 0, 2), std::pair(4, 2));
  EXPECT_EQ(shape_for(100, 200, 16), std::pair(16, 8));
}

TEST(SystemOfARun, IsAskedForWhereSeveralFit) {
  EXPECT_THAT([] { shape_for(100, 200); }, RefusesWith("100 to 200 ranks", "--nodes"));
  EXPECT_THAT([] { shape_for(12, 12); }, RefusesWith("12 ranks", "--gpus-per-node"));
}

TEST(CollectiveOfARun, IsTheUsersWordOnlyWhereTheFileLeavesItOpen) {
  const collsim::Run open{.possible_collectives = {Collective::all_gather, Collective::alltoall}};
  EXPECT_EQ(collective_of(open, Collective::alltoall), Collective::alltoall);
  EXPECT_THAT([&] { collective_of(open, {}); },
              RefusesWith("all_gather or alltoall", "--collective"));
  EXPECT_THAT([&] { collective_of(open, Collective::all_reduce); },
              RefusesWith("all_gather or alltoall"));
  EXPECT_EQ(collective_of({.collective = Collective::reduce}, Collective::alltoall),
            Collective::reduce);
}

}  // namespace
}  // namespace collsim
