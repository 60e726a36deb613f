#include "files/fabric_json.hpp"

#include <algorithm>
#include <map>

#include "collsim/core/text.hpp"
#include "collsim/topology/fabric_settings.hpp"

namespace collsim {
namespace {

SwitchGraph read_switch_graph(const JsonValue& fabric) {
  SwitchGraph graph;
  std::map<std::string, int> numbers;
  for (const JsonValue& entry : fabric.at("switches").items()) {
    if (!numbers.emplace(entry.text(), numbers.size()).second)
      entry.fail("is the name of another switch. Give each its own");
    graph.switches.push_back(entry.text());
  }
  const auto switch_named = [&](const JsonValue& name) {
    const auto found = numbers.find(name.text());
    if (found == numbers.end()) name.fail(R"(names no switch. List it in "switches")");
    return found->second;
  };
  const auto cables = fabric.find("cables");
  for (const JsonValue& entry : cables ? cables->items() : std::vector<JsonValue>()) {
    entry.allow_only({"from", "to", "bandwidth", "count", "latency"});
    SwitchGraph::Cable cable{switch_named(entry.at("from")), switch_named(entry.at("to"))};
    if (cable.from == cable.to) entry.fail("joins a switch to itself. Name two switches");
    if (const auto value = entry.find("bandwidth")) cable.bandwidth = value->as(parse_rate);
    if (const auto value = entry.find("count")) cable.count = value->count(1, 1 << 20);
    if (const auto value = entry.find("latency")) cable.latency = value->as(parse_duration);
    graph.cables.push_back(cable);
  }
  for (const JsonValue& entry : fabric.at("hosts").items()) {
    entry.allow_only({"name", "switches"});
    SwitchGraph::Host& host = graph.hosts.emplace_back();
    host.name = entry.text_or("name", std::to_string(graph.hosts.size() - 1));
    for (const JsonValue& name : entry.at("switches").items())
      host.switches.push_back(switch_named(name));
    if (host.switches.empty()) entry.fail("joins no switch. Name one");
  }
  if (graph.hosts.empty()) fabric.at("hosts").fail("is empty. List the places for nodes");
  return graph;
}

}  // namespace

Fabric read_fabric(const JsonValue& entry) {
  constexpr std::array graph_keys{"switches", "cables", "hosts"};
  Fabric fabric;
  if (std::ranges::any_of(graph_keys,
                          [&](const char* key) { return entry.find(key).has_value(); })) {
    fabric.graph = read_switch_graph(entry);
    fabric.kind = FabricKind::graph;
  }
  for (const std::string& key : entry.keys()) {
    const auto value = entry.find(key);
    if (!value || std::ranges::count(graph_keys, key) > 0) continue;
    if (key == "reduction") {
      fabric.reduction = value->flag();
      continue;
    }
    value->as([&](std::string_view text) {
      if (!set_fabric(fabric, key, text)) throw unknown_name("key", key, fabric_keys());
    });
  }
  return fabric;
}

}  // namespace collsim
