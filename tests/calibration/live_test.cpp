#include "collsim/calibration/live.hpp"

#include <random>
#include <set>

#include "calibration/synthetic.hpp"

namespace collsim {
namespace {

/// Answers probes from the simulator, under parameters that the calibration does not know.
class PretendedCluster {
 public:
  PretendedCluster(collsim::Setup setup, replay::BackendKind backend, int nodes, int width)
      : setup_(std::move(setup)),
        shape_{.backend = backend,
               .library = backend == replay::BackendKind::mpi ? "mpi" : "nccl@2.27",
               .ranks = nodes * width} {
    shape_.hosts.resize(nodes);
    for (int rank = 0; rank < shape_.ranks; ++rank)
      shape_.hosts[rank / width].ranks.push_back(rank);
  }

  LiveCalibration calibrate(const collsim::Setup& believed, double seconds) {
    return calibrate_live({shape_, [this](const replay::Probe& probe) { return measure(probe); }},
                          believed, shipped_profile(), Seconds(seconds), warnings);
  }

  Profile truth = shipped_profile();
  Bytes memory = largest_size;
  int probes_until_failure = -1;
  Seconds busy{};
  Warnings warnings;

 private:
  replay::ReplayResult measure(const replay::Probe& probe) {
    if (probe.size > memory) throw InputError("no memory");
    if (probes_until_failure-- == 0) return {.failure = replay::Failure{"rank 1 died"}};
    const auto [nodes, width] = shape_.spread(probe.ranks);
    setup_.nodes = nodes;
    setup_.gpus_per_node = width;
    const Seconds time =
        Simulator(setup_.system(), warnings).time({probe.collective, probe.size}, truth) *
        std::exp(std::normal_distribution<double>(0, 0.01)(random_));
    busy += time * (probe.warmups + probe.repetitions);
    return {.points = {{.collective = probe.collective,
                        .size = probe.size,
                        .ranks = nodes * width,
                        .nodes = nodes,
                        .ranks_per_node = width,
                        .calls = 1,
                        .repetitions = probe.repetitions,
                        .time = time}}};
  }

  collsim::Setup setup_;
  replay::JobShape shape_;
  std::mt19937 random_{1};
};

collsim::Setup cpu_hosts() {
  Warnings warnings;
  return {{.topology = load_topology(source_path("examples/cpu-cluster.json"), warnings)}};
}

TEST(LiveCalibration, FindsWhatSetsAClusterApartWithFewProbes) {
  const collsim::Setup setup{{.topology = load_preset("dgx-a100")}};
  PretendedCluster cluster(setup, replay::BackendKind::nccl, 2, 2);
  const std::map<std::string, double> known{{"gpu.sm80.launch_time", 14},
                                            {"nic.infiniband.efficiency", 0.7}};
  for (const auto& [key, value] : known) cluster.truth.parameters[key].value = value;
  const Calibration found = *cluster.calibrate(setup, 600).calibration;
  for (const auto& [key, value] : known) {
    EXPECT_NEAR(found.profile.parameters.at(key).value, value, 0.15 * value) << key;
  }
  EXPECT_LE(found.points, 31);
  EXPECT_LT(*found.holdout_median_error, 0.03);

  std::array<std::set<Bytes>, 2> sizes;
  for (const ProbeOutcome& probe : found.probes)
    sizes.at(probe.is_held_back ? 1 : 0).insert(probe.size);
  EXPECT_EQ(sizes[1].size(), 8);
  EXPECT_EQ(found.points + 8, found.probes.size());
  for (const Bytes size : sizes[1]) EXPECT_FALSE(sizes[0].contains(size));
}

TEST(LiveCalibration, KeepsItsBudgetOnLinksFarSlowerThanStated) {
  collsim::Setup actual = cpu_hosts();
  actual.set("nic.bandwidth=25Mb/s");
  PretendedCluster cluster(actual, replay::BackendKind::mpi, 4, 1);
  cluster.calibrate(cpu_hosts(), 60);
  EXPECT_LT(cluster.busy.count(), 60);
  EXPECT_THAT(cluster.warnings,
              ::testing::Contains(::testing::HasSubstr("held-back probes poorly")));
}

TEST(LiveCalibration, StaysWithinTheRanksMemory) {
  PretendedCluster cluster(cpu_hosts(), replay::BackendKind::mpi, 2, 1);
  cluster.memory = MiB;
  const LiveCalibration live = cluster.calibrate(cpu_hosts(), 600);
  EXPECT_LT(*live.calibration->holdout_median_error, 0.03);
  EXPECT_THAT(cluster.warnings, ::testing::Contains(::testing::HasSubstr("no memory")));
}

TEST(LiveCalibration, KeepsTheProbesOfAJobThatFails) {
  PretendedCluster cluster(cpu_hosts(), replay::BackendKind::mpi, 2, 1);
  cluster.probes_until_failure = 4;
  const LiveCalibration live = cluster.calibrate(cpu_hosts(), 600);
  EXPECT_FALSE(live.calibration);
  EXPECT_EQ(live.measured.points.size(), 4);
  EXPECT_EQ(live.measured.failure->message, "rank 1 died");
}

TEST(LiveCalibration, RefusesOneRank) {
  PretendedCluster cluster(cpu_hosts(), replay::BackendKind::mpi, 1, 1);
  EXPECT_THAT([&] { cluster.calibrate(cpu_hosts(), 60); }, RefusesWith("two or more"));
}

}  // namespace
}  // namespace collsim
