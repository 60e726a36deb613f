// NCCL's graph file lists the channels that its search found. It shows the GPUs and NICs in use,
// the worst path between them and the speed that NCCL believes, from which a node is guessed.

#include <algorithm>
#include <cmath>

#include "collsim/core/text.hpp"
#include "collsim/core/xml_reader.hpp"
#include "collsim/topology/node_graph.hpp"
#include "importers/formats.hpp"
#include "importers/node_builder.hpp"

namespace collsim::importers {
namespace {

/// What the rings show.
struct Rings {
  struct Nic {
    std::size_t gpu = 0;  ///< the place of the GPU that it feeds
    double gigabytes = 0;
  };
  std::vector<std::string> gpus;
  std::map<int, Nic> nics;
  PathType path = PathType::none;
  double channel_gigabytes = 0;
  int channels = 0;
};

Rings read_rings(const XmlDocument& xml) {
  const pugi::xml_node graph = xml.root().child("graph");
  const auto gpus = graph.child("channel").children("gpu");
  if (std::string_view(xml.root().name()) != "graphs" || gpus.empty()) {
    xml.fail(xml.root(), "no channel lists a GPU. Give the file that NCCL_GRAPH_DUMP_FILE writes");
  }
  const auto speed = [&](const char* name) {
    const double value = to_number(trim(graph.attribute(name).value())).value_or(0);
    if (value > 0 && value <= 5000) return value;
    xml.fail(graph, fmt::format("{} is {}. Give a number of GB/s", name,
                                quote(graph.attribute(name).value())));
  };
  Rings rings{.channel_gigabytes = speed("speedintra")};
  rings.path = located(xml.location(graph), [&] {
    return path_type_names().parse(graph.attribute("typeintra").value());
  });
  for (const pugi::xml_node gpu : gpus) rings.gpus.emplace_back(gpu.attribute("dev").value());
  if (std::ssize(rings.gpus) > most_devices_in_a_domain) {
    xml.fail(graph, fmt::format("more than the limit of {} devices", most_devices_in_a_domain));
  }
  std::ranges::sort(rings.gpus, {}, [](const std::string& dev) { return hexadecimal(dev); });
  for (const pugi::xml_node channel : graph.children("channel")) {
    ++rings.channels;
    const pugi::xml_node net = channel.child("net");
    if (net.empty()) continue;
    const auto gpu = std::ranges::find(rings.gpus, channel.child("gpu").attribute("dev").value());
    if (gpu == rings.gpus.end()) xml.fail(channel, "its first GPU is not in the first channel");
    Rings::Nic& nic = rings.nics[hexadecimal(net.attribute("dev").value())];
    nic.gpu = gpu - rings.gpus.begin();
    nic.gigabytes += speed("speedinter");
  }
  return rings;
}

/// The oldest GPU that has room for the channels. NCCL believes in 20 GB/s for each NVLink of an
/// A100, 20.6 for an H100's, and 12 for PCIe Gen3.
const GpuPart& gpu_with_room_for(const Rings& rings) {
  if (rings.path > PathType::nvb) {
    if (rings.channel_gigabytes <= 12) return gpu_part("V100");
    return gpu_part(rings.channel_gigabytes <= 24 ? "A100" : "H100");
  }
  const double total = rings.channels * rings.channel_gigabytes;
  if (total <= 12 * 20) return gpu_part("A100");
  return gpu_part(total <= 18 * 20.6 ? "H100" : "B200");
}

Topology read_nccl_graph(const TextFile& file, Warnings& warnings) {
  const Rings rings = read_rings(XmlDocument(file));
  const GpuPart& part = gpu_with_room_for(rings);
  const Assumptions assumptions(file.name, warnings);
  assumptions.say(
      "a graph file holds channels, not hardware, so the node is a guess from their speed and "
      "path. NCCL_TOPO_DUMP_FILE gives the real one");
  assumptions.say(fmt::format("no model is stated. Assuming {} ({})", part.name, part.model),
                  "gpu.model=MODEL");
  assumptions.say(fmt::format("assuming PCIe Gen{} x16", part.pcie_generation),
                  "pcie.bandwidth=RATE");
  NodeBuilder node(assumptions);
  const Rate pcie = pcie_x16_rate(part.pcie_generation);
  const bool has_nvlink = rings.path <= PathType::nvb;
  const std::size_t count = rings.gpus.size();
  std::vector<int> parents;
  int cpu = -1;
  for (std::size_t i = 0; i < count; ++i) {
    if (i == 0 || (rings.path == PathType::sys && i == count / 2)) cpu = node.add_cpu("skylake");
    int parent = rings.path > PathType::pxb || i == 0 ? cpu : parents.back();
    if (has_nvlink || (rings.path <= PathType::pxb && i == 0)) {
      parent = node.add(DeviceKind::pcie_switch);
      node.join(parent, cpu, LinkKind::pcie, pcie);
    }
    const int gpu = node.add(DeviceKind::gpu, part.model);
    node.join(gpu, parent, LinkKind::pcie, pcie);
    if (has_nvlink && count > 1) node.join_gpu(gpu, node.nvswitch(), LinkKind::nvlink, part.links);
    parents.push_back(parent);
  }
  for (const auto& [dev, nic] : rings.nics) {
    // Line rates double from 25 Gb/s, and channels fill most of one.
    const Rate rate = gigabits(25 * std::exp2(std::ceil(std::log2(nic.gigabytes * 8 / 25))));
    assumptions.say(fmt::format("assuming NICs of {:g} Gb/s", rate.GBps() * 8),
                    "nic.bandwidth=RATE");
    node.join(node.add_nic(nic_model("", true, rate), {rate}), parents[nic.gpu], LinkKind::pcie,
              pcie);
  }
  return {.description = "Guessed from NCCL's channels", .node_types = {node.finish()}};
}

}  // namespace

const Format nccl_graph_format{"nccl-graph-xml",
                               [](std::string_view text) { return contains(text, "<graphs"); },
                               read_nccl_graph};

}  // namespace collsim::importers
