#include "collsim/studies/cost.hpp"

#include <algorithm>
#include <array>

#include "collsim/core/assignment.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

struct PricedPart {
  std::string_view name;
  std::int64_t Inventory::* count;
  Rate Inventory::* rate;       ///< that tells its variants apart; without one, the topology does
  std::string_view wider_name;  ///< whose prices hold where it has none of its own
};

constexpr std::string_view any_link = "link";
constexpr auto priced_parts = std::to_array<PricedPart>({
    {"node", &Inventory::nodes},
    {"gpu", &Inventory::gpus},
    {"nic", &Inventory::nics, &Inventory::nic_rate},
    {"switch", &Inventory::switches, &Inventory::cable_rate},
    {"port", &Inventory::ports, &Inventory::cable_rate},
    {"host_link", &Inventory::host_links, &Inventory::nic_rate, any_link},
    {"switch_link", &Inventory::switch_links, &Inventory::cable_rate, any_link},
});

std::string variant_at(Rate rate) {
  return fmt::format("{:.6g}Gb/s", 8 * rate.GBps());
}

std::string_view part_named(std::string_view name) {
  std::vector<std::string_view> known{any_link};
  for (const PricedPart& part : priced_parts) known.push_back(part.name);
  const auto found = std::ranges::find(known, folded(name), folded);
  if (found == known.end()) throw unknown_name("part", name, known);
  return *found;
}

}  // namespace

Inventory inventory_of(const Topology& topology) {
  const FabricParts parts = count_parts(topology);
  Rate nic_rate;
  for (const NodeType& type : topology.node_types) {
    for (const int nic : type.devices_of(DeviceKind::nic))
      nic_rate = std::max(nic_rate, type.devices[nic].port.bandwidth);
  }
  const Fabric& fabric = topology.fabric;
  return {.topology = topology.name,
          .nodes = topology.node_count(),
          .gpus = topology.gpu_count(),
          .nics = topology.nic_count(),
          .switches = parts.switches,
          .switch_links = parts.switch_links,
          .host_links = parts.host_links,
          .ports = parts.switches * fabric.switch_ports,
          .nic_rate = nic_rate,
          .cable_rate = fabric.bandwidth > Rate() ? fabric.bandwidth : nic_rate};
}

void Prices::add(std::string_view assignment) {
  const auto [what, amount] = halves_of(assignment, fmt::format("{} switch=30000", flag::price));
  const std::size_t at = what.find('@');
  const std::string_view part = part_named(what.substr(0, at));
  std::string variant;
  if (at != std::string_view::npos) {
    const std::string_view written = trim(what.substr(at + 1));
    variant = part == "node" || part == "gpu" ? lower(written) : variant_at(parse_rate(written));
  }
  constexpr double dearest = 1e15;
  const double price = to_number(amount).value_or(-1);
  if (price < 0 || price > dearest) {
    throw InputError(
        "{} is no price. Give a plain number, as in 30000, without a currency or "
        "separators",
        quote(amount));
  }
  prices_[part][variant] = price;
}

std::optional<double> Prices::cost_of(const Inventory& inventory, Warnings& warnings) const {
  if (empty()) return std::nullopt;
  double cost = 0;
  for (const PricedPart& part : priced_parts) {
    auto entry = prices_.find(part.name);
    if (entry == prices_.end()) entry = prices_.find(part.wider_name);
    if (entry == prices_.end() || inventory.*part.count == 0) continue;
    const auto& [name, variants] = *entry;
    const std::string variant =
        part.rate != nullptr ? variant_at(inventory.*part.rate) : lower(inventory.topology);
    auto price = variants.find(variant);
    if (price == variants.end()) price = variants.find("");
    if (price == variants.end()) {
      warn_once(warnings, fmt::format("some designs have no cost. Add {} {}@{}=AMOUNT", flag::price,
                                      name, variant));
      return std::nullopt;
    }
    cost += price->second * static_cast<double>(inventory.*part.count);
  }
  return cost;
}

}  // namespace collsim
