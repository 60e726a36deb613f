#include "collsim/diagnosis/diagnose.hpp"

#include "calibration/synthetic.hpp"

namespace collsim {
namespace {

/// Diagnoses one A100 node and two, on which `spoil` has been at work.
Diagnosis diagnose_spoilt(const std::function<void(collsim::Setup&)>& spoil) {
  const collsim::Setup healthy{{.topology = load_preset("dgx-a100")}};
  std::vector<collsim::Run> runs;
  for (const int nodes : {1, 2}) {
    collsim::Setup actual = healthy;
    actual.nodes = nodes;
    spoil(actual);
    runs.push_back(simulated_sweep(actual.system(), shipped_profile(), Collective::all_reduce, 16));
  }
  Warnings warnings;
  const std::vector<Series> series = place_runs(runs, healthy, warnings);
  return diagnose(series, shipped_profile(), warnings);
}

std::vector<std::string> leading_causes(const Diagnosis& diagnosis) {
  EXPECT_EQ(diagnosis.health.healthy, false);
  std::vector<std::string> causes;
  for (const Finding& finding : diagnosis.findings) {
    if (causes.empty() || finding.is_tied) causes.push_back(finding.cause);
  }
  return causes;
}

TEST(Diagnosis, PassesASoundCluster) {
  const Diagnosis diagnosis = diagnose_spoilt([](collsim::Setup& /*setup*/) {});
  EXPECT_EQ(diagnosis.health.healthy, true);
  EXPECT_TRUE(diagnosis.findings.empty());
}

TEST(Diagnosis, GivesEachRackItsOwnVerdictAndCause) {
  using namespace ::testing;
  const collsim::Setup healthy{{.topology = load_preset("dgx-a100")}, 2};
  std::vector<collsim::Run> runs;
  const auto add = [&](const std::string& file, const collsim::Setup& actual) {
    runs.push_back(simulated_sweep(actual.system(), shipped_profile(), Collective::all_reduce, 16));
    runs.back().where.file = file;
  };
  const auto diagnosed = [&] {
    Warnings warnings;
    return diagnose(place_runs(runs, healthy, warnings), shipped_profile(), warnings);
  };
  for (const char* file : {"a", "b", "c"}) add(file, healthy);
  collsim::Setup slow_nic = healthy;
  slow_nic.degrade("nic:1:2=0.25");
  add("d", slow_nic);
  const Diagnosis of_one = diagnosed();
  EXPECT_THAT(leading_causes(of_one), Contains("a missing or slow NIC"));
  for (const FileHealth& one : of_one.files) EXPECT_EQ(one.health.healthy, one.file != "d");

  collsim::Setup one_channel = healthy;
  one_channel.library.channels = 1;
  add("e", one_channel);
  const Diagnosis of_two = diagnosed();
  ASSERT_EQ(of_two.files.size(), 5);
  EXPECT_THAT(of_two.files[0].causes, IsEmpty());
  EXPECT_THAT(of_two.files[3].causes, Contains("a missing or slow NIC"));
  EXPECT_THAT(of_two.files[4].causes, Contains("too few channels"));
}

using PublishedHealthyClusters = WithData;

TEST_F(PublishedHealthyClusters, PassNineTimesInTen) {
  const auto sets = read_expected(data_path("measurements/index.csv"));
  const auto passed = std::ranges::count_if(sets, [](const CsvRow& set) {
    const auto flags = split(set.at("system"));
    collsim::Setup setup{{.topology = load_preset(flags.at(1))}};
    if (flags.size() > 2) setup.set(flags.at(3));
    Warnings warnings;
    const std::string path = data_path("measurements/" + set.at("file"));
    const std::vector<Series> series =
        place_runs(read_runs({&path, 1}, "", warnings), setup, warnings);
    return judge_health(compare(series, shipped_profile())).healthy == true;
  });
  EXPECT_GE(passed, 0.9 * sets.size());
}

TEST(Diagnosis, FindsEachFaultThatWasPutIn) {
  using ::testing::Contains;
  const auto after = [](std::initializer_list<std::string_view> settings) {
    return leading_causes(diagnose_spoilt([&](collsim::Setup& setup) {
      for (const std::string_view setting : settings) setup.set(setting);
    }));
  };
  EXPECT_THAT(after({"NCCL_P2P_DISABLE=1"}), Contains("NVLink unused"));
  EXPECT_THAT(after({"nic.gpudirect=false"}), Contains("no GPUDirect"));
  EXPECT_THAT(after({"nic.count=1", "nic.model=tcp", "nic.gpudirect=false"}),
              Contains("sockets in place of RDMA"));
  EXPECT_THAT(after({"nic.count=2"}), Contains("a missing or slow NIC"));
  EXPECT_THAT(after({"NCCL_MAX_NCHANNELS=2"}), Contains("too few channels"));
}

TEST(Diagnosis, NamesEveryCauseThatFitsAlike) {
  // A quarter of a PCIe 4 link and a quarter of a 200 Gb/s NIC carry about the same.
  EXPECT_THAT(
      leading_causes(diagnose_spoilt([](collsim::Setup& setup) { setup.degrade("nic:0:3=0.25"); })),
      ::testing::Contains("a missing or slow NIC"));
  const Diagnosis narrow =
      diagnose_spoilt([](collsim::Setup& setup) { setup.degrade("pcie:0:3=0.21"); });
  std::vector<std::string> causes(narrow.findings.size());
  std::ranges::transform(narrow.findings, causes.begin(), &Finding::cause);
  EXPECT_THAT(causes, ::testing::IsSupersetOf({"a missing or slow NIC", "a narrow PCIe link"}));
}

}  // namespace
}  // namespace collsim
