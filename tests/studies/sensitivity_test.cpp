#include "collsim/studies/sensitivity.hpp"

#include "studies/study_support.hpp"

namespace collsim {
namespace {

std::map<std::string, double> savings_of(const Setup& setup, const Workload& workload) {
  Warnings warnings;
  std::map<std::string, double> savings;
  const auto items = find_sensitivity(system_for(setup, workload, warnings), workload,
                                      shipped_profile(), warnings);
  for (const Improvement& one : items.at(0).improvements) savings[one.key] = one.saving;
  return savings;
}

TEST(Sensitivity, OnlyTheNarrowestLinkHalvesALargeCall) {
  auto savings = savings_of(setup_of("dgx-a100", 2, {"nic.bandwidth=25Gb/s", "nic.count=1"}),
                            {{{Collective::all_gather, 4 * GiB}}});
  EXPECT_NEAR(savings.at("nic.bandwidth"), 0.5, 0.01);
  EXPECT_NEAR(savings.at("all.bandwidth"), 0.5, 0.01);
  for (const char* key : {"nvlink.bandwidth", "pcie.bandwidth", "all.latency"})
    EXPECT_NEAR(savings.at(key), 0, 0.01) << key;
  EXPECT_FALSE(savings.contains("fabric.oversubscription"));
}

TEST(Sensitivity, OnlyTheLatenciesTogetherHalveATinyCall) {
  auto savings = savings_of(setup_of("dgx-a100", 4), {{{Collective::all_reduce, 8}}});
  // The flight along a NIC's own cable stays.
  EXPECT_NEAR(savings.at("all.latency"), 0.485, 0.015);
  EXPECT_NEAR(savings.at("all.bandwidth"), 0, 0.01);
  for (const char* key : {"nic.latency", "gpu.latency", "launch.latency"})
    EXPECT_GT(savings.at(key), 0.02) << key;
}

TEST(Sensitivity, UplinksMatterWhereTheyAreFew) {
  auto savings =
      savings_of(setup_of("dgx-a100", 4, {"fabric.nodes_per_group=2", "fabric.oversubscription=8"}),
                 {{{Collective::alltoall, 4 * GiB}}});
  EXPECT_NEAR(savings.at("fabric.oversubscription"), 0.5, 0.02);
}

TEST(Sensitivity, SoDoTheLinksOfAThinTorus) {
  auto savings =
      savings_of(setup_of("dgx-a100", 4, {"fabric.kind=torus", "fabric.oversubscription=16"}),
                 {{{Collective::alltoall, 4 * GiB}}});
  EXPECT_NEAR(savings.at("fabric.bandwidth"), 0.5, 0.02);
}

TEST(Sensitivity, AStepGainsOnlyInItsTransit) {
  // 1.875 GiB leave each node at just under 3.125 GB/s: about as long as the compute.
  auto setup = setup_of("dgx-a100", 2, {"nic.bandwidth=25Gb/s", "nic.count=1"});
  setup.library.algorithm = "ring";
  auto savings = savings_of(setup, step_of(Seconds(0.66), GiB));
  EXPECT_NEAR(savings.at("nic.bandwidth"), 0.25, 0.01);
  EXPECT_NEAR(savings.at("compute_speed"), 0.25, 0.01);
}

}  // namespace
}  // namespace collsim
