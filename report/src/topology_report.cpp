#include <map>

#include "collsim/core/text.hpp"
#include "collsim/topology/load.hpp"
#include "collsim/topology/network/description.hpp"
#include "reports.hpp"

namespace collsim {
namespace {

std::string label_of(const Device& device) {
  const std::string kind(device_kind_names().name_of(device.kind));
  return device.model.empty() ? kind : fmt::format("{} ({})", kind, device.model);
}

/// One row for each sort of link, however many there are.
void add_links(const NodeType& type, Table& table) {
  std::map<std::tuple<LinkKind, std::string, std::string, Rate>, std::int64_t> counts;
  for (const Link& link : type.links) {
    counts[{link.kind, label_of(type.devices[link.from]), label_of(type.devices[link.to]),
            link.bandwidth}] += link.count;
  }
  for (const int nic : type.devices_of(DeviceKind::nic)) {
    const Device& device = type.devices[nic];
    counts[{LinkKind::network, label_of(device),
            device.port.gpudirect ? "fabric" : "fabric, no GPUDirect", device.port.bandwidth}] +=
        device.port.count;
  }
  for (const auto& [sort, count] : counts) {
    const auto& [kind, from, to, bandwidth] = sort;
    table.rows.push_back({type.name, std::string(link_kind_names().name_of(kind)), from, to, count,
                          bandwidth.GBps()});
  }
}

/// How each GPU reaches the others and its NIC, as `nvidia-smi topo -m` shows it.
std::string draw_paths(const NodeType& type) {
  constexpr int most_drawn = 16;
  if (type.gpu_count() > most_drawn) return "";
  const NodeGraph graph(type);
  const NodeRoutes routes(graph, graph.gpus(), {});
  const auto name = [&](int device) { return printable(graph.devices()[device].name); };
  const auto type_of = [](const LocalRoute& route) {
    return upper(path_type_names().name_of(route.reach.type));
  };
  std::string text = fmt::format("\n{:8}", "");
  for (const int gpu : graph.gpus()) text += fmt::format(" {:>6}", name(gpu));
  text += graph.nics().empty() ? "\n" : "  nearest NIC\n";
  for (const int gpu : graph.gpus()) {
    text += fmt::format("{:>8}", name(gpu));
    for (const int peer : graph.gpus())
      text += fmt::format(" {:>6}", peer == gpu ? "-" : type_of(routes.between(gpu, peer)));
    if (!routes.nearest(gpu).empty()) {
      const int nic = routes.nic_for(gpu, 0);
      text += fmt::format("  {} {}", name(nic), type_of(routes.direct(gpu, nic)));
    }
    text += '\n';
  }
  return text;
}

}  // namespace

Report report_presets(std::span<const std::string_view> names) {
  Table table{"presets",
              {{"name", "preset"},
               {"gpus", "GPUs"},
               {"nics", "NICs"},
               {"library", "library"},
               {"description", "one node"}}};
  for (const std::string_view name : names) {
    const Topology preset = load_preset(name);
    table.rows.push_back({std::string(name), preset.gpu_count(), preset.nic_count(), preset.library,
                          preset.description});
  }
  return {to_text(table), {}, {table}};
}

static Report report_topology(const System& system) {
  check_gpus_per_node(system);
  const Topology& topology = system.topology;
  std::int64_t gpus = 0;
  for (const NodeType& type : topology.node_types) {
    gpus += type.count *
            std::min(type.gpu_count(), system.gpus_per_node > 0 ? system.gpus_per_node : most_gpus);
  }
  std::string text = fmt::format("{}: {}, {}, {}\n", printable(topology.name),
                                 counted(topology.node_count(), "node"), counted(gpus, "GPU"),
                                 counted(topology.nic_count(), "NIC"));
  if (!topology.description.empty()) text += printable(topology.description) + "\n";
  Table links{"links",
              {{"node_type"},
               {"kind", "link"},
               {"from", "from"},
               {"to", "to"},
               {"count", "count"},
               {"bandwidth_GBps", "GB/s each way"}}};
  for (const NodeType& type : topology.node_types) {
    const std::size_t first = links.rows.size();
    add_links(type, links);
    text += fmt::format("\n{} x {}\n{}{}", type.count, printable(type.name), to_text(links, first),
                        draw_paths(type));
  }
  const FabricParts parts = count_parts(topology);
  text += "\n" + wrap(fmt::format("Fabric: {}.", describe_fabric(topology)), 0);
  if (parts.switches > 0) {
    text += wrap(fmt::format("Switches: {}, with {} between them. For {} and {}: {}.",
                             parts.switches, counted(parts.switch_links, "cable"), flag::fail,
                             flag::degrade, printable(list_fabric_parts(topology))),
                 0);
  }
  return {text,
          {{"name", topology.name},
           {"nodes", topology.node_count()},
           {"gpus", gpus},
           {"nics", topology.nic_count()},
           {"switches", parts.switches},
           {"switch_links", parts.switch_links}},
          {links}};
}

/// Without nodes, a fabric's hosts and their cables are what there is to count.
Report report_hardware(const System& system) {
  Report report = report_topology(system);
  const Topology& topology = system.topology;
  if (!topology.node_types.empty()) return report;
  const std::int64_t hosts = std::ssize(topology.fabric.graph.hosts);
  std::int64_t nics = 0;
  for (const auto& host : topology.fabric.graph.hosts) nics += std::ssize(host.switches);
  std::ranges::find(report.fields, "nodes", &Field::key)->value = hosts;
  std::ranges::find(report.fields, "nics", &Field::key)->value = nics;
  report.text.replace(0, report.text.find('\n'),
                      fmt::format("{}: a fabric alone, for {} with {}. To simulate, give it as {}",
                                  printable(topology.name), counted(hosts, "host"),
                                  counted(nics, "NIC"), flag::fabric));
  return report;
}

}  // namespace collsim
