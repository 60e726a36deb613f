#include "files/nccl_xml.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <numeric>
#include <set>

#include "collsim/core/text.hpp"
#include "collsim/core/xml_reader.hpp"
#include "collsim/topology/node_graph.hpp"
#include "importers/node_builder.hpp"

namespace collsim {
namespace importers {
namespace {

constexpr int deepest_pcie_tree = 32;

/// AWS's hint files may list bare bus ids, and name their instance type only in a comment.
struct CloudInstance {
  std::string_view name;
  std::string_view gpu;
  int gpus;
  int nics;  ///< EFA of 100 Gb/s
  bool gpudirect;
};

constexpr auto cloud_instances = std::to_array<CloudInstance>(
    {{"g5.48xlarge", "A10G", 8, 1, false}, {"p5.48xlarge", "H100", 8, 32, true}});

std::string attribute(pugi::xml_node element, const char* name) {
  return lower(trim(element.attribute(name).value()));
}

std::string cpu_model_of(pugi::xml_node cpu) {
  const std::string architecture = attribute(cpu, "arch");
  if (architecture == "ppc64") return "power9";
  if (architecture == "arm64") return "arm";
  return x86_model(attribute(cpu, "vendor"), cpu.attribute("familyid").as_int(),
                   cpu.attribute("modelid").as_int());
}

std::string gpu_model_of(pugi::xml_node gpu) {
  std::string gcn = attribute(gpu, "gcn");
  if (gcn.empty()) {
    const int capability = gpu.attribute("sm").as_int();
    return capability > 0 ? fmt::format("sm{}", capability) : "";
  }
  gcn = gcn.substr(0, gcn.find(':')).substr(gcn.starts_with("gfx") ? 3 : 0);
  // Older RCCL writes 90a as 910, and 940 and 941 are early steppings of the MI300.
  if (gcn == "910") return "gfx90a";
  return gcn == "940" || gcn == "941" ? "gfx942" : "gfx" + gcn;
}

bool is_bare(pugi::xml_node pci) {
  return std::string_view(pci.name()) == "pci" && pci.first_child().empty() &&
         attribute(pci, "class").empty();
}

bool is_gpu_class(pugi::xml_node pci) {
  return attribute(pci, "class").starts_with("0x03");
}

bool is_nic_class(pugi::xml_node pci) {
  return attribute(pci, "class").starts_with("0x02");
}

bool is_efa(pugi::xml_node pci) {
  return attribute(pci, "device").starts_with("0xefa");
}

/// NCCL also lists devices that serve only its GPU-initiated and one-sided calls, and the parts of
/// a merged NIC, which alone have no number.
std::vector<pugi::xml_node> nets_in_use(pugi::xml_node nic, bool are_numbered) {
  std::vector<pugi::xml_node> nets;
  for (const pugi::xml_node net : nic.children("net")) {
    if (net.attribute("net").as_int(1) != 0 && (!are_numbered || !net.attribute("dev").empty()))
      nets.push_back(net);
  }
  return nets;
}

bool has_numbered_nets(pugi::xml_node root) {
  return !root.find_node([](pugi::xml_node tag) {
                return std::string_view(tag.name()) == "net" && !tag.attribute("dev").empty();
              })
              .empty();
}

bool is_gpu_element(pugi::xml_node tag) {
  return std::string_view(tag.name()) == "gpu";
}

/// Reads one host.
class XmlImporter {
 public:
  XmlImporter(const XmlDocument& xml, const TextFile& file, Warnings& warnings)
      : xml_(xml),
        assumptions_(file.name, warnings),
        node_(assumptions_),
        has_numbered_nets_(has_numbered_nets(xml.root())) {
    if (!xml_.root().find_node(is_gpu_element)) guess_from_hints(file.text);
  }

  NodeType read(const std::vector<pugi::xml_node>& cpus) {
    for (const pugi::xml_node cpu : cpus) read_cpu(cpu);
    if (gpus_.empty()) {
      xml_.fail(xml_.root(), "no GPU is listed. Dump the whole topology with NCCL_TOPO_DUMP_FILE");
    }
    for (const Gpu& gpu : gpus_) read_gpu_links(gpu);
    if (is_hint_file_) node_.add_usual_board(hinted_);
    put_gpus_in_order();
    return located(xml_.location(xml_.root()), [&] { return node_.finish(); });
  }

 private:
  struct Gpu {
    int device;
    int cpu;
    int number;
    pugi::xml_node element;
  };

  /// A cloud's hint file holds only the PCIe tree. The rest follows from which GPU it is.
  void guess_from_hints(std::string_view text) {
    is_hint_file_ = true;
    const pugi::xml_node gpu = xml_.root().find_node(is_gpu_class);
    const GpuPart* part =
        gpu_with_id(hexadecimal(attribute(gpu, "vendor")), hexadecimal(attribute(gpu, "device")));
    const auto* const instance = std::ranges::find_if(
        cloud_instances, [&](const CloudInstance& known) { return contains(text, known.name); });
    if (gpu.empty() && instance != cloud_instances.end()) {
      instance_ = instance;
      part = &gpu_part(instance->gpu);
    } else if (gpu.empty()) {
      return;
    }
    assumptions_.say(
        "this hint file holds only the PCIe tree. NCCL_TOPO_DUMP_FILE gives the whole topology");
    if (instance_ != nullptr) {
      assumptions_.say(fmt::format("no device states its kind. Assuming the {} {} and {} of a {}",
                                   instance->gpus, part->name, counted(instance->nics, "NIC"),
                                   instance->name));
    } else if (part == nullptr) {
      // Clouds put a NIC on each GPU's switch where the GPUs are on an HGX board.
      const bool is_hgx = std::string_view(gpu.parent().name()) == "pci" &&
                          !gpu.parent().find_child(is_nic_class).empty();
      const bool is_gen5 = gpu.attribute("link_speed").as_double() > 16;
      part = &gpu_part(is_hgx ? (is_gen5 ? "H100" : "A100") : "V100");
      assumptions_.say(fmt::format("no model is stated. Assuming {} ({})", part->name, part->model),
                       "gpu.model=MODEL");
    }
    hinted_ = *part;
  }

  template <typename Add>
  int at(pugi::xml_node element, Add add) {
    try {
      return add();
    } catch (const InputError& error) {
      xml_.fail(element, error.what());
    }
  }

  int add(pugi::xml_node element, DeviceKind kind, std::string_view model = {}) {
    return at(element, [&] { return node_.add(kind, model); });
  }

  Rate pcie_bandwidth(pugi::xml_node pci) {
    double transfers = std::strtod(pci.attribute("link_speed").value(), nullptr);
    int lanes = pci.attribute("link_width").as_int();
    constexpr int widest_link = 32;
    if (lanes > widest_link) {
      xml_.fail(pci, fmt::format("link_width is {}. Give the lanes of a PCIe link, up to {}",
                                 quote(attribute(pci, "link_width")), widest_link));
    }
    const bool has_speed = transfers >= 2.5 && transfers <= 1024;
    if (!has_speed || lanes <= 0) {
      // NCCL asks the machine for what a hint file omits, and takes Gen3 where that fails too.
      const int generation = is_hint_file_ ? hinted_.pcie_generation : 3;
      assumptions_.say(
          fmt::format("a PCIe link states no speed or width. Assuming Gen{} or x16 there{}",
                      generation, is_hint_file_ ? "" : ", as NCCL does"),
          "pcie.bandwidth=RATE");
      if (!has_speed) transfers = 1 << generation;
      if (lanes <= 0) lanes = 16;
    }
    return pcie_rate(transfers, lanes);
  }

  void read_cpu(pugi::xml_node element) {
    // Both instances whose files state nothing have AMD's CPUs.
    const std::string model = instance_ != nullptr ? "amd" : cpu_model_of(element);
    const int cpu = at(element, [&] { return node_.add_cpu(model); });
    for (const pugi::xml_node pci : element.children("pci")) read_pci(pci, cpu, cpu, 1);
    for (const pugi::xml_node nic : element.children("nic")) {
      read_nic(nic, cpu, LinkKind::onchip, unlimited_rate);
    }
  }

  void add_gpu(pugi::xml_node pci, int parent, int cpu) {
    const pugi::xml_node gpu = pci.child("gpu");
    const int device =
        add(pci, DeviceKind::gpu, is_hint_file_ ? std::string(hinted_.model) : gpu_model_of(gpu));
    // RCCL keeps the number of compute units in sm.
    if (!gpu.attribute("gcn").empty()) {
      node_.type().devices[device].multiprocessors =
          std::clamp(gpu.attribute("sm").as_int(), 0, 65'536);
    }
    gpus_.push_back({device, cpu, gpu.attribute("dev").as_int(), gpu});
    gpu_at_[attribute(pci, "busid")] = device;
    if (!gpu.child("c2c")) node_.join(device, parent, LinkKind::pcie, pcie_bandwidth(pci));
  }

  /// `devices` of them are striped as one.
  void add_hinted_nic(pugi::xml_node pci, int parent, int devices = 1) {
    const bool efa = instance_ != nullptr || is_efa(pci);
    const Port port{.bandwidth = gigabits(efa ? 100 : hinted_.nic_gigabits),
                    .count = devices,
                    .gpudirect = instance_ == nullptr || instance_->gpudirect,
                    .reported_latency = microseconds(efa ? 75 : 0)};
    assumptions_.say(fmt::format("assuming NICs of {:g} Gb/s", port.bandwidth.GBps() * 8),
                     "nic.bandwidth=RATE");
    const std::string model = efa ? "efa" : nic_model("", true, port.bandwidth);
    const int nic = at(pci, [&] { return node_.add_nic(model, port); });
    node_.join(nic, parent, LinkKind::pcie, pcie_bandwidth(pci), devices);
  }

  void read_pci(pugi::xml_node pci, int parent, int cpu, int depth) {
    if (depth > deepest_pcie_tree) {
      xml_.fail(pci, fmt::format("nested deeper than the limit of {} levels", deepest_pcie_tree));
    }
    // Bare devices under a CPU are the GPUs and then the NICs. Under a switch they are the NICs of
    // a GPU that is not listed.
    const bool is_unstated = instance_ != nullptr && is_bare(pci);
    if (!pci.child("gpu").empty() || (is_hint_file_ && is_gpu_class(pci)) ||
        (is_unstated && std::ssize(gpus_) < instance_->gpus)) {
      add_gpu(pci, parent, cpu);
    } else if (!pci.child("nic").empty()) {
      read_nic(pci.child("nic"), parent, LinkKind::pcie, pcie_bandwidth(pci));
    } else if (is_unstated || (is_hint_file_ && is_nic_class(pci))) {
      add_hinted_nic(pci, parent);
    } else if (!pci.child("pci").empty()) {
      const int bridge = add(pci, DeviceKind::pcie_switch);
      node_.join(bridge, parent, LinkKind::pcie, pcie_bandwidth(pci));
      if (instance_ != nullptr && is_bare(pci.child("pci"))) {
        add_gpu(pci.child("pci"), bridge, cpu);
        add_hinted_nic(pci.child("pci"), bridge, std::count_if(pci.begin(), pci.end(), is_bare));
      } else {
        read_switch_ports(pci, bridge, cpu, depth);
      }
    }
  }

  /// A Broadcom switch shows up as two levels of the same device, which NCCL counts as one.
  void read_switch_ports(pugi::xml_node pci, int bridge, int cpu, int depth) {
    for (const pugi::xml_node child : pci.children("pci")) {
      const bool same_chip = attribute(pci, "vendor") == "0x1000" &&
                             attribute(child, "vendor") == "0x1000" &&
                             attribute(child, "device") == attribute(pci, "device");
      if (same_chip && depth < deepest_pcie_tree) {
        read_switch_ports(child, bridge, cpu, depth + 1);
      } else {
        read_pci(child, bridge, cpu, depth + 1);
      }
    }
  }

  Rate speed_of(pugi::xml_node net) const {
    const int megabits = net.attribute("speed").as_int();
    if (megabits <= 0) {
      assumptions_.say("a NIC states no speed. Assuming 10 Gb/s, as NCCL does",
                       "nic.bandwidth=RATE");
      return gigabits(10);
    }
    if (megabits < 10'000'000) return gigabits(megabits / 1e3);
    assumptions_.say(fmt::format("a NIC's speed of {} cannot be in Mb/s. Assuming {:g} Gb/s",
                                 megabits, megabits / 1e6),
                     "nic.bandwidth=RATE");
    return gigabits(megabits / 1e6);
  }

  void read_nic(pugi::xml_node element, int parent, LinkKind kind, Rate bandwidth) {
    const std::vector<pugi::xml_node> nets = nets_in_use(element, has_numbered_nets_);
    if (nets.size() > 1) {
      const int adapter = add(element, DeviceKind::adapter);
      node_.join(adapter, parent, kind, bandwidth);
      parent = adapter;
      kind = LinkKind::onchip;
    }
    for (const pugi::xml_node net : nets) {
      const double latency = net.attribute("latency").as_double();
      const Port port{.bandwidth = speed_of(net),
                      .gpudirect = net.attribute("gdr").as_int() != 0,
                      .reported_latency = microseconds(latency > 0 && latency < 1e6 ? latency : 0)};
      const std::string model = nic_model(is_efa(element.parent()) ? "efa" : attribute(net, "name"),
                                          port.gpudirect, port.bandwidth);
      node_.join(at(net, [&] { return node_.add_nic(model, port); }), parent, kind, bandwidth);
    }
  }

  void read_gpu_links(const Gpu& gpu) {
    for (const pugi::xml_node link : gpu.element.children()) {
      const std::string_view tag = link.name();
      if (tag != "nvlink" && tag != "xgmi" && tag != "c2c") continue;
      const int count = xml_.count(link, "count", 0, 1024);
      if (count == 0) continue;
      const std::string target_class = attribute(link, "tclass");
      const auto peer = gpu_at_.find(attribute(link, "target"));
      if (tag == "c2c") {
        node_.join(gpu.device, gpu.cpu, LinkKind::c2c,
                   Rate::from_GBps(xml_.count(link, "bw", 1, 10'000'000) / 1000.0), count);
      } else if (target_class == "0x068000") {
        node_.join_gpu(gpu.device, at(link, [&] { return node_.nvswitch(); }), LinkKind::nvlink,
                       count);
      } else if (target_class == "0x068001") {
        node_.join(gpu.device, gpu.cpu, LinkKind::c2c,
                   scale_up_link_rate(node_.type().devices[gpu.device]), count);
      } else if (peer == gpu_at_.end() || peer->second == gpu.device) {
        assumptions_.say(
            "ignoring links that lead to the GPU itself, or to one that is not listed");
      } else if (!listed_.contains({peer->second, gpu.device})) {
        listed_.emplace(gpu.device, peer->second);
        node_.join_gpu(gpu.device, peer->second, link_kind_names().parse(tag), count);
      }
    }
  }

  /// Ranks follow CUDA's device numbers, which need not be the order of the PCIe tree.
  void put_gpus_in_order() {
    NodeType& type = node_.type();
    const std::vector<int> places = type.devices_of(DeviceKind::gpu);
    std::ranges::stable_sort(gpus_, {}, &Gpu::number);
    const std::vector<Device> before = type.devices;
    std::vector<int> moved_to(before.size());
    std::iota(moved_to.begin(), moved_to.end(), 0);
    for (std::size_t i = 0; i < places.size(); ++i) {
      moved_to[gpus_[i].device] = places[i];
      type.devices[places[i]] = before[gpus_[i].device];
      type.devices[places[i]].name = before[places[i]].name;
    }
    for (Link& link : type.links) {
      link.from = moved_to[link.from];
      link.to = moved_to[link.to];
    }
  }

  const XmlDocument& xml_;
  Assumptions assumptions_;
  NodeBuilder node_;
  bool has_numbered_nets_;
  bool is_hint_file_ = false;
  GpuPart hinted_{.pcie_generation = 3, .nic_gigabits = 100};
  const CloudInstance* instance_ = nullptr;
  std::vector<Gpu> gpus_;
  std::map<std::string, int> gpu_at_;
  std::set<std::pair<int, int>> listed_;  ///< each link is listed from both of its ends
};

/// Each host's CPUs. A dump holds all hosts of the job that share an NVLink domain.
std::vector<std::vector<pugi::xml_node>> cpus_by_host(pugi::xml_node root) {
  std::vector<std::vector<pugi::xml_node>> hosts(1);
  std::map<std::string, std::size_t> places;
  for (const pugi::xml_node cpu : root.children("cpu")) {
    const std::string hash = attribute(cpu, "host_hash");
    const std::size_t place =
        hash.empty() ? 0 : places.try_emplace(hash, places.size()).first->second;
    hosts.resize(std::max(hosts.size(), place + 1));
    hosts[place].push_back(cpu);
  }
  return hosts;
}

bool has_nvswitch(const NodeType& type) {
  return !type.devices_of(DeviceKind::nvswitch).empty();
}

/// The trays of one NVLink domain are one kind of node.
NodeType joined_hosts(const std::vector<NodeType>& hosts, const Assumptions& assumptions) {
  NodeType type = std::ranges::max(hosts, {}, &NodeType::nic_count);
  for (const NodeType& host : hosts) {
    if (host.gpu_count() != type.gpu_count()) {
      throw InputError(
          "one host has {} and another {}, but the nodes of an NVLink domain must be alike. Dump a "
          "job that uses whole hosts",
          counted(type.gpu_count(), "GPU"), host.gpu_count());
    }
    if (host.nic_count() != type.nic_count() || host.links.size() != type.links.size()) {
      assumptions.say(
          "the hosts differ in their NICs or links. Taking the one with most NICs for all");
    }
  }
  type.count = static_cast<int>(hosts.size());
  if (!has_nvswitch(type)) return type;
  type.nvlink_domain_nodes = type.count;
  const bool is_tray = std::ranges::count(type.links, LinkKind::c2c, &Link::kind) > 0;
  if (is_tray || type.count > 1) {
    assumptions.say(
        fmt::format("a dump shows only its own job's hosts. Assuming an NVLink domain of {}. For a "
                    "larger job, import the file and set its nvlink_domain_nodes",
                    counted(type.count, "node")));
  }
  return type;
}

}  // namespace
}  // namespace importers

Topology read_nccl_xml(const TextFile& file, Warnings& warnings) {
  const XmlDocument xml(file);
  if (std::string_view(xml.root().name()) != "system") {
    xml.fail(xml.root(), "expected <system>. Give the file that NCCL_TOPO_DUMP_FILE writes");
  }
  const auto cpus = importers::cpus_by_host(xml.root());
  if (constexpr std::size_t most_hosts = 576; cpus.size() > most_hosts)
    xml.fail(xml.root(), fmt::format("more than the limit of {} hosts", most_hosts));
  std::vector<NodeType> hosts;
  hosts.reserve(cpus.size());
  for (const auto& own : cpus)
    hosts.push_back(importers::XmlImporter(xml, file, warnings).read(own));
  return {.name = std::filesystem::path(file.name).stem().string(),
          .description = "Imported from NCCL's topology XML",
          .node_types = {located({file.name}, [&] {
            NodeType type = importers::joined_hosts(hosts, {file.name, warnings});
            check_node_type(type);
            return type;
          })}};
}

}  // namespace collsim
