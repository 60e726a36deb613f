// ASTRA-sim's network is a product of dimensions, each a ring, a full mesh or a switch. The first
// becomes the inside of a node. For the others each NPU has a NIC and a router, which forwards
// traffic as the NPU does in ASTRA-sim.

#include <algorithm>
#include <array>

#include <re2/re2.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include "collsim/core/text.hpp"
#include "importers/formats.hpp"
#include "importers/node_builder.hpp"

namespace collsim::importers {
namespace {

constexpr int most_npus = 1 << 17;
constexpr int most_npus_in_a_node = 256;
constexpr std::int64_t most_astra_cables = 1 << 22;
constexpr std::size_t largest_yaml = 1 * MiB;

enum class Block : std::uint8_t { ring, mesh, star };

struct Dimension {
  Block block = Block::ring;
  int size = 1;
  Rate bandwidth;  ///< of each link
  Seconds latency{};

  bool has_hub() const { return block == Block::star && size > 1; }
  int links_of_an_npu() const {
    if (block == Block::mesh) return size - 1;
    return std::min(size - 1, block == Block::ring ? 2 : 1);
  }

  /// Visits each link as two places in the dimension. The place `size` is the switch.
  template <typename Visit>
  void for_each_link(Visit visit) const {
    for (int i = 0; i < size; ++i) {
      if (has_hub()) visit(i, size);
      if (block == Block::ring && (size > 2 || i + 1 < size)) visit(i, (i + 1) % size);
      for (int j = i + 1; block == Block::mesh && j < size; ++j) visit(i, j);
    }
  }
};

double yaml_number(const std::string& text, std::string_view unit, double least, double most) {
  const auto number = to_number(trim(text));
  if (number && *number >= least && *number <= most) return *number;
  throw InputError("{} is not a number of {}. Give {:g} to {:g}", quote(text), unit, least, most);
}

void set_field(Dimension& dimension, std::string_view key, const std::string& text) {
  static const NameTable<Block> blocks(
      "topology",
      {{"Ring", Block::ring}, {"FullyConnected", Block::mesh}, {"Switch", Block::star}});
  if (key == "topology") dimension.block = blocks.parse(text);
  if (key == "npus_count") dimension.size = parse_count(text, key, 1, most_npus);
  if (key == "bandwidth")
    dimension.bandwidth = Rate::from_GBps(yaml_number(text, "GB/s", 1e-3, 1e6));
  if (key == "latency") dimension.latency = microseconds(yaml_number(text, "ns", 0, 1e9) / 1000);
}

YAML::Node load_yaml(const TextFile& file) {
  if (file.text.size() > largest_yaml) {
    throw InputError("{}: larger than the limit of {} for this format", file.name,
                     format_size(largest_yaml));
  }
  std::string text;
  for (const std::string_view line : lines_of(file.text)) {
    text += fmt::format("{}\n", line.starts_with("```") ? "" : line);
  }
  try {
    return YAML::Load(text);
  } catch (const YAML::DeepRecursion& error) {
    throw InputError("{}: nested deeper than the limit of {} levels", file.name, error.depth());
  } catch (const YAML::Exception& error) {
    throw InputError("{}:{}: not valid YAML ({}). Write each line as in npus_count: [ 8, 4 ]",
                     file.name, error.mark.line + 1, printable(error.msg));
  }
}

std::vector<Dimension> read_dimensions(const TextFile& file) {
  const YAML::Node root = load_yaml(file);
  std::vector<Dimension> dimensions;
  for (const std::string_view key : {"topology", "npus_count", "bandwidth", "latency"}) {
    std::vector<YAML::Node> values;
    for (auto entry = root.begin(); root.IsMap() && entry != root.end(); ++entry) {
      if (folded(entry->first.Scalar()) != folded(key)) continue;
      const YAML::Node list = entry->second;
      if (list.IsScalar()) values.push_back(list);
      for (std::size_t i = 0; list.IsSequence() && i < list.size(); ++i) values.push_back(list[i]);
    }
    if (values.empty()) {
      throw InputError("{}: no {} is given. Add a list with a value for each dimension", file.name,
                       key);
    }
    if (dimensions.empty()) dimensions.resize(values.size());
    if (values.size() != dimensions.size()) {
      throw InputError("{}:{}: {} has {} for {}. Give one for each", file.name,
                       values.front().Mark().line + 1, key, counted(std::ssize(values), "value"),
                       counted(std::ssize(dimensions), "dimension"));
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      located({file.name, values[i].Mark().line + 1},
              [&] { set_field(dimensions[i], key, values[i].Scalar()); });
    }
  }
  std::int64_t npus = 1;
  std::int64_t links = 0;
  for (const Dimension& dimension : dimensions) {
    npus *= dimension.size;
    links += dimension.links_of_an_npu();
    if (npus > most_npus || npus * links > 2 * most_astra_cables) {
      throw InputError("{}: more than the limit of {} NPUs or {} links", file.name, most_npus,
                       most_astra_cables);
    }
  }
  std::erase_if(dimensions, [](const Dimension& dimension) { return dimension.size == 1; });
  return dimensions;
}

NodeType astra_node(const Dimension& inner, Rate nic_rate, const Assumptions& assumptions) {
  const double own = inner.bandwidth.GBps() * inner.links_of_an_npu();
  const GpuPart& part = gpu_part(own <= 300 ? "A100" : (own <= 450 ? "H100" : "B200"));
  assumptions.say(fmt::format("no model is stated. Assuming {} ({})", part.name, part.model),
                  "gpu.model=MODEL");
  NodeBuilder node(assumptions);
  std::vector<int> places;
  for (int i = 0; i < inner.size; ++i) {
    const int gpu = node.add(DeviceKind::gpu, part.model);
    if (nic_rate > Rate{}) node.add_nic_to_gpu(gpu, nic_rate, {});
    // Traffic passes through one GPU at most, so a longer ring runs through routers.
    const bool has_router = inner.block == Block::ring && inner.size > 5;
    places.push_back(has_router ? node.add(DeviceKind::nvswitch) : gpu);
    if (has_router) node.join_nvlinks(gpu, places.back(), inner.bandwidth * 2, {});
  }
  if (inner.has_hub()) places.push_back(node.nvswitch());
  inner.for_each_link([&](int from, int to) {
    node.join_nvlinks(places[from], places[to], inner.bandwidth, inner.latency);
  });
  return node.finish();
}

/// The first dimension varies fastest. Its links are here too, for traffic that changes rail.
SwitchGraph astra_fabric(const std::vector<Dimension>& dimensions, int npus, int per_node) {
  SwitchGraph graph;
  for (int npu = 0; npu < npus; ++npu) {
    graph.switches.push_back(fmt::format("router{}", npu));
    if (npu % per_node == 0) graph.hosts.push_back({fmt::format("node{}", npu / per_node)});
    graph.hosts.back().switches.push_back(npu);
  }
  int stride = 1;
  for (const Dimension& dimension : dimensions) {
    for (int first = 0; first < npus; ++first) {
      if (first / stride % dimension.size != 0) continue;
      const int hub = static_cast<int>(graph.switches.size());
      if (dimension.has_hub()) graph.switches.push_back(fmt::format("switch{}", hub - npus));
      dimension.for_each_link([&](int from, int to) {
        graph.cables.push_back({first + from * stride,
                                to == dimension.size ? hub : first + to * stride,
                                dimension.bandwidth, 1, dimension.latency});
      });
    }
    stride *= dimension.size;
  }
  return graph;
}

Topology read_astra_sim(const TextFile& file, Warnings& warnings) {
  const std::vector<Dimension> dimensions = read_dimensions(file);
  const bool fits = !dimensions.empty() && dimensions.front().size <= most_npus_in_a_node;
  const Dimension inner = fits ? dimensions.front() : Dimension{};
  int npus = inner.size;
  Rate nic_rate;
  for (std::size_t i = fits ? 1 : 0; i < dimensions.size(); ++i) {
    npus *= dimensions[i].size;
    nic_rate.bytes_per_second +=
        dimensions[i].bandwidth.bytes_per_second * dimensions[i].links_of_an_npu();
  }
  const Assumptions assumptions(file.name, warnings);
  Topology topology{.description = "Imported from ASTRA-sim's network",
                    .node_types = {astra_node(inner, nic_rate, assumptions)}};
  if (npus == inner.size) return topology;
  assumptions.say(fmt::format("taking {} as a node, and the other dimensions as InfiniBand",
                              counted(inner.size, "NPU")),
                  "nic.model=MODEL");
  topology.node_types.front().count = npus / inner.size;
  topology.fabric = {.kind = FabricKind::graph,
                     .graph = astra_fabric(dimensions, npus, inner.size)};
  return topology;
}

bool is_astra_sim(std::string_view text) {
  static const RE2 key(R"((?i)\b(?:npus_count["']?\s*:|topology\s*:\s*\[))", RE2::Latin1);
  return RE2::PartialMatch({text.data(), text.size()}, key);
}

}  // namespace

const Format astra_sim_format{"astra-sim-yaml", is_astra_sim, read_astra_sim};

}  // namespace collsim::importers
