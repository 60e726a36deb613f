#include <nlohmann/json.hpp>

#include "collsim/topology/topology_json.hpp"

namespace collsim {
namespace {

using Json = nlohmann::ordered_json;

std::string written(Rate rate) {
  return fmt::format("{:.12g}GB/s", rate.GBps());
}
std::string written(Seconds time) {
  return fmt::format("{:.12g}us", in_microseconds(time));
}

Json device_json(const Device& device) {
  Json entry{{"name", device.name}, {"kind", device_kind_names().name_of(device.kind)}};
  if (!device.model.empty()) entry["model"] = device.model;
  if (device.multiprocessors > 0) entry["multiprocessors"] = device.multiprocessors;
  if (device.kind == DeviceKind::nic) {
    entry["bandwidth"] = written(device.port.bandwidth);
    entry["count"] = device.port.count;
    entry["gpudirect"] = device.port.gpudirect;
    entry["reported_latency"] = written(device.port.reported_latency);
    entry["presented_copies"] = device.port.presented_copies;
  }
  if (!device.source.empty()) entry["source"] = device.source;
  return entry;
}

Json link_json(const NodeType& type, const Link& link) {
  Json entry{{"from", type.devices[link.from].name},
             {"to", type.devices[link.to].name},
             {"kind", link_kind_names().name_of(link.kind)},
             {"bandwidth", written(link.bandwidth)},
             {"count", link.count},
             {"latency", written(link.latency)}};
  if (!link.source.empty()) entry["source"] = link.source;
  return entry;
}

}  // namespace

std::string write_topology_json(const Topology& topology) {
  Json root{{"format", topology_format},
            {"version", topology_format_version},
            {"name", topology.name},
            {"description", topology.description},
            {"library", topology.library}};
  for (const NodeType& type : topology.node_types) {
    Json entry{{"name", type.name},
               {"count", type.count},
               {"nvlink_domain_nodes", type.nvlink_domain_nodes},
               {"devices", Json::array()},
               {"links", Json::array()}};
    for (const Device& device : type.devices) entry["devices"].push_back(device_json(device));
    for (const Link& link : type.links) entry["links"].push_back(link_json(type, link));
    root["nodes"].push_back(entry);
  }
  root["fabric"] = {{"kind", "rail"},
                    {"nodes_per_group", topology.fabric.nodes_per_group},
                    {"oversubscription", topology.fabric.oversubscription},
                    {"spine_latency", written(topology.fabric.spine_latency)},
                    {"reduction", topology.fabric.reduction}};
  return root.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace collsim
