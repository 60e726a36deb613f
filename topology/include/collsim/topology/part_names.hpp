#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "collsim/core/error.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim {

/// A GPU or NPU as it is sold.
struct GpuProduct {
  std::string_view name;          ///< such as "H100"; empty where only the architecture is known
  std::string_view architecture;  ///< a topology's `model`, such as "sm90"
  int multiprocessors = 0;        ///< 0 if unknown
};

/// By a name as users type it ("h100", "rtx-4090", "sm90") or as a driver prints it ("NVIDIA H100
/// 80GB HBM3").
std::optional<GpuProduct> find_gpu(std::string_view name);

/// A topology's `model` for a kind of NIC, such as "infiniband" for "IB".
std::optional<std::string_view> find_nic_model(std::string_view name);

/// Gives a GPU or NIC the model that `name` stands for. An unknown name stays as it is, for a
/// profile may know it.
void set_model(Device& device, std::string_view name);

bool is_known_model(DeviceKind kind, std::string_view name);
InputError unknown_model(DeviceKind kind, std::string_view name);

/// A GPU's SMs or compute units, which its compute shares with a library's channels. 0 if unknown.
int multiprocessors_of(const Device& gpu);

}  // namespace collsim
