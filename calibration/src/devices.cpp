#include "collsim/calibration/devices.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "collsim/topology/catalogue.hpp"

namespace collsim {
namespace {

struct TopologyGpus {
  std::set<std::string_view> architectures;
  std::vector<std::string_view> products;
  bool has_switch = false;
  bool has_scale_up_links = false;
};

TopologyGpus gpus_of(const Setup& setup) {
  const Topology& topology = setup.topology;
  TopologyGpus gpus;
  for (const NodeType& type : topology.node_types) {
    for (const Device& device : type.devices) {
      if (device.kind == DeviceKind::gpu) gpus.architectures.insert(device.model);
      if (device.kind == DeviceKind::nvswitch) gpus.has_switch = true;
    }
    if (std::ranges::any_of(type.links, is_scale_up, &Link::kind)) gpus.has_scale_up_links = true;
  }
  for (const std::string* text :
       {setup.gpu_name.empty() ? &topology.description : &setup.gpu_name, &topology.name}) {
    const GpuPart* product = find_gpu(*text);
    if (product != nullptr && !product->name.empty() && gpus.architectures.contains(product->model))
      gpus.products.emplace_back(product->name);
  }
  return gpus;
}

/// What the topology has in place of this device. Empty if it has the same.
std::string stand_in_for(const std::string& device, const TopologyGpus& gpus) {
  static const RE2 card(R"((?i)\b(?:PCIe|NVL)\b)");
  const GpuPart* product = find_gpu(device);
  if (product == nullptr) return "";
  std::string own = gpus.products.empty()
                        ? fmt::format("{} devices", fmt::join(gpus.architectures, " and "))
                        : std::string(gpus.products.front());
  const bool is_other_product = !gpus.products.empty() && !product->name.empty() &&
                                gpus.architectures.size() == 1 &&
                                std::ranges::count(gpus.products, product->name) == 0;
  if (is_other_product || !gpus.architectures.contains(product->model)) return own;
  // One product is sold both as a card and as a module, with very different links.
  if (gpus.has_switch && RE2::PartialMatch(device, card)) return own + " on NVSwitch";
  return contains(device, "SXM") && !gpus.has_scale_up_links ? own + " without NVLink" : "";
}

}  // namespace

std::optional<DeviceMismatch> mismatch_of(const Run& run, const Setup& setup) {
  if (run.device.empty()) return std::nullopt;
  const TopologyGpus gpus = gpus_of(setup);
  std::vector<std::string> devices{run.device};
  devices.insert(devices.end(), run.other_devices.begin(), run.other_devices.end());
  for (const std::string& device : devices) {
    const std::string stand_in = stand_in_for(device, gpus);
    if (stand_in.empty()) continue;
    return DeviceMismatch{run.where.file,
                          fmt::format("the run was on {}, but the topology {} has {}", device,
                                      quote(setup.topology.name), printable(stand_in)),
                          gpus.products.empty()};
  }
  return std::nullopt;
}

}  // namespace collsim
