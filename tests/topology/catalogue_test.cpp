#include "collsim/topology/catalogue.hpp"

#include "collsim/topology/load.hpp"
#include "support.hpp"

namespace collsim {
namespace {

TEST(Catalogue, KnowsPartsAsDriversPrintThem) {
  const std::map<std::string, std::tuple<std::string, int, Bytes>> printed{
      {"NVIDIA H100 80GB HBM3", {"sm90", 132, 80}},
      {"NVIDIA H100 PCIe", {"sm90", 114, 80}},
      {"NVIDIA A100-SXM4-40GB", {"sm80", 108, 40}},
      {"a100-40", {"sm80", 108, 40}},
      {"NVIDIA H20", {"sm90", 78, 96}},
      {"Tesla V100-SXM2-32GB", {"sm70", 80, 32}},
      {"NVIDIA GeForce RTX 4090", {"sm89", 128, 24}},
      {"NVIDIA RTX PRO 6000 Blackwell Server Edition", {"sm120", 188, 96}},
      {"AMD Instinct MI300X", {"gfx942", 304, 192}},
      {"Ascend910B3", {"ascend910b", 0, 64}}};
  for (const auto& [name, figures] : printed) {
    const GpuPart& part = gpu_part(name);
    EXPECT_EQ(std::tuple(part.model, part.multiprocessors, part.memory / GiB), figures) << name;
    EXPECT_FALSE(part.source.empty());
  }
  EXPECT_EQ(gpu_with_id(0x10de, 0x2324)->name, "H800");
  EXPECT_EQ(gpu_with_id(0x10de, 0x2331)->variant, "PCIe");
  EXPECT_EQ(gpu_with_id(0x1002, 0x2324), nullptr);
  EXPECT_FALSE(gpu_part("RTX 5090").has_pcie_peer_access);
}

/// Each SM's tensor cores do so many 16-bit operations in a cycle, at the boost clock.
TEST(Catalogue, PeakRatesFollowFromSmsAndClocks) {
  for (const auto& [name, per_cycle, gigahertz] : {std::tuple("V100", 1024, 1.53),
                                                   {"A100", 2048, 1.41},
                                                   {"H100", 4096, 1.83},
                                                   {"MI300X", 2048, 2.1}}) {
    const GpuPart& part = gpu_part(name);
    EXPECT_NEAR(part.peak_flops.at("fp16") / (1e9 * gigahertz * part.multiprocessors * per_cycle),
                1, 0.005)
        << name;
  }
}

TEST(Catalogue, AgreesWithThePresetsOnAGpusLinks) {
  for (const auto& [preset, name] : {std::pair("dgx-a100", "A100"),
                                     {"dgx-h100", "H100"},
                                     {"dgx-b200", "B200"},
                                     {"mi300x", "MI300X"}}) {
    const NodeType node = load_preset(preset).node_types.front();
    const int gpu = node.devices_of(DeviceKind::gpu).front();
    double total = 0;
    for (const Link& link : node.links) {
      if (is_scale_up(link.kind) && (link.from == gpu || link.to == gpu))
        total += link.count * link.bandwidth.GBps();
    }
    EXPECT_NEAR(total, gpu_part(name).links * gpu_part(name).link_rate.GBps(), 1e-6) << preset;
  }
}

TEST(Catalogue, AnUnlistedPartIsTakenForItsNearestKin) {
  EXPECT_EQ(maker_of({.model = "gfx1100"}), Maker::amd);
  EXPECT_EQ(compute_capability({.model = "sm130"}), 130);
  EXPECT_EQ(nic_part("efa9").interface, NicInterface::libfabric);
  EXPECT_EQ(find_nic("efa9"), nullptr);
}

}  // namespace
}  // namespace collsim
