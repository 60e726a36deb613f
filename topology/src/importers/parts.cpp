#include "importers/parts.hpp"

#include <charconv>

#include "collsim/core/text.hpp"

namespace collsim::importers {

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
