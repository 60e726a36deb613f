#include "importers/parts.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "collsim/core/text.hpp"

namespace collsim::importers {
namespace {

// The first match counts, so modules on a board come before the whole range of their chip.
constexpr auto gpu_parts = std::to_array<GpuPart>({
    {"A100", "sm80", nvidia_vendor, 0x20b0, 0x20b0, 12, 4, 200},
    {"A100", "sm80", nvidia_vendor, 0x20b2, 0x20b3, 12, 4, 200},
    {"A800", "sm80", nvidia_vendor, 0x20f3, 0x20f3, 8, 4, 200},
    {"H100", "sm90", nvidia_vendor, 0x2330, 0x2330, 18, 5, 400},
    {"H200", "sm90", nvidia_vendor, 0x2335, 0x2335, 18, 5, 400},
    {"H800", "sm90", nvidia_vendor, 0x2324, 0x2324, 8, 5, 400},
    {"H20", "sm90", nvidia_vendor, 0x2329, 0x2329, 18, 5, 400},
    {"GH200", "sm90", nvidia_vendor, 0x2342, 0x2342, 18, 5, 400},
    {"B200", "sm100", nvidia_vendor, 0x2901, 0x2901, 18, 5, 400},
    {"GB200", "sm100", nvidia_vendor, 0x2941, 0x2941, 18, 5, 400},
    {"P100", "sm60", nvidia_vendor, 0x15f0, 0x15ff, 0, 3, 100},
    {"V100", "sm70", nvidia_vendor, 0x1d80, 0x1dff, 0, 3, 100},
    {"T4", "sm75", nvidia_vendor, 0x1e00, 0x1fff, 0, 3, 100},
    {"A30", "sm80", nvidia_vendor, 0x2080, 0x20ff, 0, 4, 200},
    {"A10G", "sm86", nvidia_vendor, 0x2237, 0x2237, 0, 4, 100},
    {"A40", "sm86", nvidia_vendor, 0x2200, 0x22ff, 0, 4, 200},
    {"H100", "sm90", nvidia_vendor, 0x2300, 0x237f, 0, 5, 400},
    {"L40S", "sm89", nvidia_vendor, 0x2680, 0x28ff, 0, 4, 200},
    {"MI100", "gfx908", amd_vendor, 0x7388, 0x738e, 0, 4, 200},
    {"MI250X", "gfx90a", amd_vendor, 0x7408, 0x740f, 0, 4, 200},
    {"MI300X", "gfx942", amd_vendor, 0x74a0, 0x74bf, 7, 5, 400},
    {"910B", "ascend910b", huawei_vendor, 0xd802, 0xd802, 7, 4, 200},
});

template <typename Matches>
const GpuPart* first_part(Matches matches) {
  const auto* const found = std::ranges::find_if(gpu_parts, matches);
  return found == gpu_parts.end() ? nullptr : found;
}

}  // namespace

const GpuPart* gpu_with_id(int vendor, int id) {
  return first_part([&](const GpuPart& part) {
    return part.vendor == vendor && part.first_id <= id && id <= part.last_id;
  });
}

const GpuPart* gpu_with_model(std::string_view model) {
  return first_part([&](const GpuPart& part) { return part.model == model; });
}

const GpuPart* gpu_named_in(std::string_view text) {
  const std::string capitals = upper(text);
  for (const std::string_view word : split(capitals, " \t\r\n-_,;:()\"")) {
    if (const auto* found = first_part([&](const GpuPart& part) { return part.name == word; })) {
      return found;
    }
  }
  return nullptr;
}

const GpuPart& gpu_part(std::string_view name) {
  const GpuPart* part = gpu_named_in(name);
  ensure(part != nullptr, "a GPU is missing from the table of parts");
  return *part;
}

std::string x86_model(std::string_view vendor, int family, int model) {
  if (lower(vendor) == "authenticamd") return "amd";
  if (family != 6) return "broadwell";
  if (model >= 0xCF) return "emerald-rapids";
  if (model >= 0x8F) return "sapphire-rapids";
  return model >= 0x55 ? "skylake" : "broadwell";
}

std::string nic_model(std::string_view name, bool has_rdma, Rate rate) {
  if (name.starts_with("efa") || name.starts_with("rdmap")) return "efa";
  if (name.starts_with("cxi") || name.starts_with("hsn")) return "slingshot";
  if (name.starts_with("roce") || name.starts_with("bnxt")) return "roce";
  if (!has_rdma && !name.starts_with("mlx")) return "tcp";
  return rate >= gigabits(400) ? "infiniband-ndr" : "infiniband";
}

Rate socket_link_rate(std::string_view cpu_model) {
  if (cpu_model == "broadwell") return Rate::from_GBps(38.4);
  if (cpu_model == "skylake") return Rate::from_GBps(41.6);
  return Rate::from_GBps(cpu_model.ends_with("rapids") ? 96 : 64);
}

Rate scale_up_link_rate(const Device& gpu) {
  if (gpu.model.starts_with("ascend")) return Rate::from_GBps(28);
  if (gpu.model.starts_with("gfx")) return Rate::from_GBps(gpu.model >= "gfx94" ? 64 : 50);
  const int capability = compute_capability(gpu);
  if (capability == 86) return Rate::from_GBps(14.0625);
  if (capability >= 100) return Rate::from_GBps(50);
  return Rate::from_GBps(capability < 70 ? 20 : 25);
}

Rate pcie_rate(double transfers, int lanes) {
  const double encoding = transfers < 8 ? 8.0 / 10 : 128.0 / 130;
  return gigabits(transfers * encoding * lanes);
}

Rate pcie_x16_rate(int generation) {
  return pcie_rate(1 << generation, 16);
}

int hexadecimal(std::string_view text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  int value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, 16);
  return value;
}

}  // namespace collsim::importers
