#pragma once

#include <string>
#include <string_view>

#include "collsim/topology/catalogue.hpp"

namespace collsim::importers {

/// From what /proc/cpuinfo and NCCL's XML say of an x86 CPU.
std::string x86_model(std::string_view vendor, int family, int model);

/// `name` is the driver's name for the device, such as mlx5_0 or eth0.
std::string nic_model(std::string_view name, bool has_rdma, Rate rate);

/// The rate of one link between sockets.
Rate socket_link_rate(std::string_view cpu_model);

/// `transfers` is in GT/s for each lane.
Rate pcie_rate(double transfers, int lanes);
Rate pcie_x16_rate(int generation);

constexpr Rate gigabits(double count) {
  return Rate::from_GBps(count / 8);
}

/// For a link inside a chip, or one that a file leaves out so that it never limits.
inline constexpr Rate unlimited_rate = Rate::from_GBps(5000);

/// "0x10de" or "10de"; 0 for anything else.
int hexadecimal(std::string_view text);

}  // namespace collsim::importers
