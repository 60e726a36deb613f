#include "network/graph_faults.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"

namespace collsim {
namespace {

using CableKey = std::tuple<int, int, int>;

/// By its name, or else its number.
std::optional<int> find_switch(const SwitchGraph& graph, std::string_view name) {
  const auto found = std::ranges::find(graph.switches, name);
  const std::int64_t index = found != graph.switches.end() ? found - graph.switches.begin()
                                                           : to_integer(name).value_or(-1);
  if (index < 0 || index >= std::ssize(graph.switches)) return std::nullopt;
  return static_cast<int>(index);
}

/// FROM:TO, where either name may hold colons of its own.
std::optional<CableKey> find_ends(const SwitchGraph& graph, std::string_view names) {
  for (auto at = names.find(':'); at != std::string_view::npos; at = names.find(':', at + 1)) {
    const auto from = find_switch(graph, names.substr(0, at));
    const auto to = find_switch(graph, names.substr(at + 1));
    if (from && to) return CableKey{std::min(*from, *to), std::max(*from, *to), -1};
  }
  return std::nullopt;
}

CableKey cable_named(const SwitchGraph& graph, std::string_view names) {
  std::optional<CableKey> key = find_ends(graph, names);
  const std::size_t last = names.rfind(':');
  const bool has_index = !key;
  if (has_index) key = find_ends(graph, names.substr(0, last));
  int count = 0;
  for (const SwitchGraph::Cable& cable : graph.cables) {
    const auto [from, to] = std::minmax(cable.from, cable.to);
    if (key == CableKey{from, to, -1}) count += cable.count;
  }
  if (count == 0) {
    throw InputError(
        "no cable joins two such switches. `topology export {} dot` draws those that there are",
        flag::to);
  }
  if (has_index) std::get<2>(*key) = parse_count(names.substr(last + 1), "the cable", 0, count - 1);
  return *key;
}

}  // namespace

GraphFaults::GraphFaults(const SwitchGraph& graph, std::span<const FabricFault> faults)
    : switches(graph.switches.size(), 1) {
  for (const FabricFault& fault : faults) {
    const std::size_t colon = std::min(fault.name.find(':'), fault.name.size() - 1);
    const std::string kind = folded(fault.name.substr(0, colon));
    const std::string_view rest = std::string_view(fault.name).substr(colon + 1);
    if (kind == "cable") {
      const CableKey key = located({quote(fault.name)}, [&] { return cable_named(graph, rest); });
      cables.try_emplace(key, 1).first->second *= fault.fraction;
    } else if (kind != "switch") {
      throw InputError(
          "{} names no part of this fabric. Write switch:NAME or cable:FROM:TO[:INDEX]",
          quote(fault.name));
    } else if (const auto found = find_switch(graph, rest)) {
      switches[*found] *= fault.fraction;
    } else {
      constexpr std::size_t most_listed = 32;
      const std::vector<std::string_view> names(
          graph.switches.begin(),
          graph.switches.begin() + std::min(graph.switches.size(), most_listed));
      throw unknown_name("switch", rest, names);
    }
  }
}

double GraphFaults::health_of(int from, int to, int index) const {
  double health = switches[from] * switches[to];
  for (const int which : {-1, index}) {
    const auto found = cables.find({std::min(from, to), std::max(from, to), which});
    if (found != cables.end()) health *= found->second;
  }
  return health;
}

}  // namespace collsim
