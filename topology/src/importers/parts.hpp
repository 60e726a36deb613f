#pragma once

#include <string>
#include <string_view>

#include "collsim/topology/topology.hpp"

namespace collsim::importers {

/// An accelerator, and what it is usually built into. It fills in what a file leaves out.
struct GpuPart {
  std::string_view name;
  std::string_view model;
  int vendor;
  int first_id;  ///< of its PCI device ids
  int last_id;
  int links;  ///< to the other accelerators of its board; 0 for a card
  int pcie_generation;
  int nic_gigabits;
};

inline constexpr int nvidia_vendor = 0x10de;
inline constexpr int amd_vendor = 0x1002;
inline constexpr int huawei_vendor = 0x19e5;

/// Null if the part is unknown.
const GpuPart* gpu_with_id(int vendor, int id);
const GpuPart* gpu_with_model(std::string_view model);
/// The first part whose name is a word of `text`, as in "NVIDIA A100-SXM4-80GB", or null.
const GpuPart* gpu_named_in(std::string_view text);
/// A part that is known to be listed.
const GpuPart& gpu_part(std::string_view name);

/// From what /proc/cpuinfo and NCCL's XML say of an x86 CPU.
std::string x86_model(std::string_view vendor, int family, int model);

/// `name` is the driver's name for the device, such as mlx5_0 or eth0.
std::string nic_model(std::string_view name, bool has_rdma, Rate rate);

/// The rate of one link between sockets, and of one between accelerators.
Rate socket_link_rate(std::string_view cpu_model);
Rate scale_up_link_rate(const Device& gpu);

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
