#include "collsim/topology/node_faults.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"

namespace collsim {

NodePartName::NodePartName(std::string_view name, int nodes) : name_(name) {
  const auto words = split(name, ":");
  if (words.size() != 3) {
    throw InputError(
        "{} names no link. Write nic:NODE:INDEX, pcie:NODE:GPU, nvlink:NODE:GPU, "
        "nvswitch:NODE:INDEX or spine:INDEX",
        quote(name));
  }
  kind_ = words[0];
  node_ = parse_count(words[1], "the link's node", 0, nodes - 1);
  index_ = words[2];
}

NodePart NodePartName::part_in(const NodeType& type) const {
  struct Target {
    DeviceKind device;
    std::optional<LinkKind> link;

    bool operator==(const Target&) const = default;
  };
  using enum DeviceKind;
  static const NameTable<Target> targets("kind of link", {{"nic", {nic, LinkKind::network}},
                                                          {"pcie", {gpu, LinkKind::pcie}},
                                                          {"nvlink", {gpu, LinkKind::nvlink}},
                                                          {"hccs", {gpu, LinkKind::hccs}},
                                                          {"xgmi", {gpu, LinkKind::xgmi}},
                                                          {"c2c", {gpu, LinkKind::c2c}},
                                                          {"onchip", {gpu, LinkKind::onchip}},
                                                          {"cpu", {cpu, LinkKind::cpu}},
                                                          {"nvswitch", {nvswitch}},
                                                          {"pcie_switch", {pcie_switch}}});
  const Target target = targets.parse(kind_);
  std::vector<int> devices;
  for (const int device : type.devices_of(target.device))
    devices.insert(devices.end(), type.devices[device].port.count, device);
  const std::string_view noun =
      target.device == nic ? "NIC" : device_kind_names().name_of(target.device);
  if (devices.empty()) throw InputError("that node has no {}. Name another link", noun);
  const int last = static_cast<int>(devices.size()) - 1;
  const int index = parse_count(index_, "the link's index", 0, last);
  const auto first_stripe = std::ranges::find(devices, devices[index]) - devices.begin();
  const NodePart part{devices[index], target.link, index - static_cast<int>(first_stripe)};
  const bool exists = std::ranges::any_of(type.links, [&](const Link& link) {
    return link.kind == part.kind && (link.from == part.device || link.to == part.device);
  });
  if (part.kind && target.device != nic && !exists)
    throw InputError("{} names no link: that {} has none of that kind", quote(name_), upper(noun));
  return part;
}

}  // namespace collsim
