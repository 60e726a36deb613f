#include "collsim/simulator/profile/profile.hpp"

#include "collsim/topology/load.hpp"
#include "support.hpp"
#include "timing/drift.hpp"

namespace collsim {
namespace {

Profile first_version_profile() {
  return read_profile(read_text_file(source_path("tests/simulator/profile_version1.json")));
}

TEST(StoredProfile, FittedToMpisAllToAllOverTcpKeepsItsFreedomFromIncast) {
  const auto incast_with = [](int nodes, std::string_view spread, std::string_view more) {
    const std::string text = fmt::format(
        R"({{"format": "collsim-profile", "version": 1, "one_site": true,
          "fitted_on": [{{"file": "a", "topology": "hosts", "collective": "alltoall", "nodes": {0},
                         "ranks": {0}, "smallest_bytes": 8, "largest_bytes": 1000000}}],
          "parameters": {{{2} "nic.tcp.connection_rate": {{"value": "3GB/s"}},
            "nic.tcp.incast_efficiency": {{"value": "0.85", "spread": "{1}"}}}}}})",
        nodes, spread, more);
    return read_profile({"site.json", text})
        .find(spec_of(Parameter::incast_efficiency), "tcp")
        .value;
  };
  EXPECT_EQ(incast_with(4, "12%", ""), 1);
  // Runs that could not meet incast, a fit that did, and a profile of a later release.
  EXPECT_EQ(incast_with(2, "12%", ""), 0.85);
  EXPECT_EQ(incast_with(4, "3%", ""), 0.85);
  EXPECT_EQ(incast_with(4, "12%", R"("nic.tcp.socket_rate": {"value": "2GB/s"},)"), 0.85);
}

TEST(ProfileFile, OfVersion1OpensWholeAndSurvivesWriting) {
  for (const Profile& profile :
       {first_version_profile(), read_profile({"again", write_profile(first_version_profile())})}) {
    EXPECT_TRUE(profile.is_of_one_site);
    EXPECT_DOUBLE_EQ(profile.scatter, 0.025);
    EXPECT_DOUBLE_EQ(profile.find(spec_of(Parameter::simple_rate), "sm80").value, 21.5);
    EXPECT_DOUBLE_EQ(profile.find(spec_of(Parameter::link_efficiency), "sm80").spread, 0.03);
    EXPECT_EQ(profile.parameters.at("gpu.sm80.simple_rate").source, "A note");
    ASSERT_EQ(profile.fitted_on.size(), 1);
    EXPECT_EQ(profile.fitted_on[0].largest, 8 * GiB);
  }
}

TEST(ProfileFile, OverridesAllModelsWithAFamilysValue) {
  const Profile both = shipped_profile().overlaid_with(first_version_profile());
  EXPECT_DOUBLE_EQ(both.find(spec_of(Parameter::nic_latency), "efa2").value, 3.5);
  EXPECT_EQ(both.find(spec_of(Parameter::simple_rate), "sm90").value,
            shipped_profile().find(spec_of(Parameter::simple_rate), "sm90").value);
}

TEST(ProfileFile, RefusesWhatIsNotPhysical) {
  const auto reading = [](std::string_view entry) {
    return [text = fmt::format(
                "{{\"format\": \"collsim-profile\", \"version\": 1,\n\"parameters\": {{{}}}}}",
                entry)] { read_profile({"p.json", text}); };
  };
  EXPECT_THAT(reading(R"("gpu.link_efficiency": {"value": "1.2"})"),
              RefusesWith("p.json:2", "not physical"));
  EXPECT_THAT(reading(R"("gpu.simple_rate": {"value": "20"})"), RefusesWith("p.json:2", "unit"));
  EXPECT_THAT(reading(R"("gpu.sm80.simple_rat": {"value": "20GB/s"})"),
              RefusesWith("gpu.sm80.simple_rate"));
}

TEST(Drift, GrowsWithTheRootOfAnNvlinksBusyTimeUnlessAnotherLinkHidesIt) {
  const Cluster cluster(load_preset("dgx-a100"));
  const Resources resources(cluster);
  Loads loads(resources);
  const auto keep_busy = [&](LinkKind kind, double time) {
    LinkId link = 0;
    while (cluster.kind_of(link) != kind) ++link;
    const Demand demand{link, cluster.capacities()[link] * time * 1e-6};
    loads.add({&demand, 1}, 1);
    return in_microseconds(with_drift(microseconds(time), loads, cluster, microseconds(10))) - time;
  };
  EXPECT_NEAR(keep_busy(LinkKind::nvlink, 990), 90, 1e-6);  // sqrt(10 x 1000) - 10
  EXPECT_NEAR(keep_busy(LinkKind::pcie, 1050), 30, 1e-6);
  EXPECT_NEAR(keep_busy(LinkKind::network, 2000), 0, 1e-6);
}

}  // namespace
}  // namespace collsim
