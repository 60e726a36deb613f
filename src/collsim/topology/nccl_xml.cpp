#include "collsim/topology/nccl_xml.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <numeric>
#include <set>

#include "collsim/core/text.hpp"
#include "collsim/core/xml_reader.hpp"
#include "collsim/topology/node_graph.hpp"

namespace collsim {
namespace {

constexpr int deepest_pcie_tree = 32;

std::string attribute(pugi::xml_node element, const char* name) {
  return lower(trim(element.attribute(name).value()));
}

std::string cpu_model(pugi::xml_node cpu) {
  const std::string architecture = attribute(cpu, "arch");
  if (architecture == "ppc64") return "power9";
  if (architecture == "arm64") return "arm";
  if (attribute(cpu, "vendor") == "authenticamd") return "amd";
  const int model = cpu.attribute("familyid").as_int() == 6 ? cpu.attribute("modelid").as_int() : 0;
  if (model >= 0xCF) return "emerald-rapids";
  if (model >= 0x8F) return "sapphire-rapids";
  return model >= 0x55 ? "skylake" : "broadwell";
}

/// The dump holds no rate for links between sockets. These are the presets' figures.
Rate socket_bandwidth(const std::string& model) {
  if (model == "broadwell") return Rate::from_GBps(38.4);
  if (model == "skylake") return Rate::from_GBps(41.6);
  return Rate::from_GBps(model.ends_with("rapids") ? 96 : 64);
}

/// Nor does it hold one for a GPU's own links.
Rate scale_up_bandwidth(const Device& gpu) {
  if (gpu.model.starts_with("gfx")) return Rate::from_GBps(gpu.model >= "gfx94" ? 64 : 50);
  const int capability = compute_capability(gpu);
  if (capability == 86) return Rate::from_GBps(14.0625);
  if (capability >= 100) return Rate::from_GBps(50);
  return Rate::from_GBps(capability < 70 ? 20 : 25);
}

std::string gpu_model(pugi::xml_node gpu) {
  const std::string gcn = attribute(gpu, "gcn");
  if (!gcn.empty()) return gcn.starts_with("gfx") ? gcn.substr(0, gcn.find(':')) : "gfx" + gcn;
  const int capability = gpu.attribute("sm").as_int();
  return capability > 0 ? fmt::format("sm{}", capability) : "";
}

class Importer {
 public:
  Importer(const TextFile& file, Warnings& warnings)
      : file_(file), xml_(file), warnings_(warnings) {
    if (std::string_view(xml_.root().name()) != "system") {
      xml_.fail(xml_.root(), "expected <system>. Give the file that NCCL_TOPO_DUMP_FILE writes");
    }
    is_hint_file_ = !xml_.root().find_node(
        [](pugi::xml_node element) { return std::string_view(element.name()) == "gpu"; });
  }

  NodeType read() {
    for (const pugi::xml_node cpu : xml_.root().children("cpu")) read_cpu(cpu);
    if (gpus_.empty()) {
      xml_.fail(xml_.root(), "no GPU is listed. Dump the whole topology with NCCL_TOPO_DUMP_FILE");
    }
    if (is_hint_file_) {
      assume(
          "this hint file states no GPU model, NVLink or NIC speed. Assuming no NVLink, and "
          "NICs of 100 Gb/s. NCCL_TOPO_DUMP_FILE gives the whole topology");
    }
    for (const Gpu& gpu : gpus_) read_gpu_links(gpu);
    name_efa_generation();
    put_gpus_in_order();
    located(xml_.location(xml_.root()), [&] { check_node_type(type_); });
    return type_;
  }

 private:
  struct Gpu {
    int device;
    int cpu;
    int number;
    pugi::xml_node element;
  };

  void assume(std::string_view what) { warn_once(warnings_, Location{file_.name}.prefix(what)); }

  int add(pugi::xml_node element, DeviceKind kind, std::string model = {}) {
    if (std::ssize(type_.devices) == most_devices_in_a_domain) {
      xml_.fail(element,
                fmt::format("more than the limit of {} devices", most_devices_in_a_domain));
    }
    const std::string name =
        fmt::format("{}{}", device_kind_names().name_of(kind), numbers_[kind]++);
    type_.devices.push_back({.name = name, .kind = kind, .model = std::move(model)});
    return static_cast<int>(type_.devices.size()) - 1;
  }

  void join(int from, int to, LinkKind kind, Rate bandwidth, int count = 1) {
    type_.links.push_back({from, to, kind, bandwidth, count, usual_latency(kind), {}});
  }

  Rate pcie_bandwidth(pugi::xml_node pci) {
    double transfers = std::strtod(pci.attribute("link_speed").value(), nullptr);
    int lanes = pci.attribute("link_width").as_int();
    const bool has_speed = transfers >= 2.5 && transfers <= 1024;
    if (!has_speed || lanes <= 0) {
      assume(
          "a PCIe link states no speed or width. Assuming Gen3 or x16 there, as NCCL does. "
          "Override with --set pcie.bandwidth=RATE");
      if (!has_speed) transfers = 8;
      if (lanes <= 0) lanes = 16;
    }
    const double encoding = transfers < 8 ? 8.0 / 10 : 128.0 / 130;
    return Rate::from_GBps(transfers * encoding * lanes / 8);
  }

  void read_cpu(pugi::xml_node element) {
    const std::vector<int> others = type_.devices_of(DeviceKind::cpu);
    const int cpu = add(element, DeviceKind::cpu, cpu_model(element));
    for (const int other : others) {
      join(other, cpu, LinkKind::cpu, socket_bandwidth(type_.devices[cpu].model));
    }
    for (const pugi::xml_node pci : element.children("pci")) read_pci(pci, cpu, cpu, 1);
    for (const pugi::xml_node nic : element.children("nic")) {
      read_nic(nic, cpu, LinkKind::onchip, Rate::from_GBps(5000));
    }
  }

  void read_pci(pugi::xml_node pci, int parent, int cpu, int depth) {
    if (depth > deepest_pcie_tree) {
      xml_.fail(pci, fmt::format("nested deeper than the limit of {} levels", deepest_pcie_tree));
    }
    const std::string kind = attribute(pci, "class");
    const pugi::xml_node gpu = pci.child("gpu");
    if (!gpu.empty() || (is_hint_file_ && kind.starts_with("0x03"))) {
      const int device = add(pci, DeviceKind::gpu, gpu_model(gpu));
      gpus_.push_back({device, cpu, gpu.attribute("dev").as_int(), gpu});
      gpu_at_[attribute(pci, "busid")] = device;
      if (!gpu.child("c2c")) join(device, parent, LinkKind::pcie, pcie_bandwidth(pci));
    } else if (!pci.child("nic").empty()) {
      read_nic(pci.child("nic"), parent, LinkKind::pcie, pcie_bandwidth(pci));
    } else if (is_hint_file_ && kind.starts_with("0x02")) {
      const int nic = add(pci, DeviceKind::nic, is_efa(pci, "") ? "efa" : "infiniband");
      type_.devices[nic].port.bandwidth = Rate::from_GBps(12.5);
      join(nic, parent, LinkKind::pcie, pcie_bandwidth(pci));
    } else if (!pci.child("pci").empty()) {
      const int bridge = add(pci, DeviceKind::pcie_switch);
      join(bridge, parent, LinkKind::pcie, pcie_bandwidth(pci));
      read_switch_ports(pci, bridge, cpu, depth);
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

  static bool is_efa(pugi::xml_node pci, std::string_view name) {
    return name.starts_with("efa") || name.starts_with("rdmap") ||
           attribute(pci, "device").starts_with("0xefa");
  }

  void read_nic(pugi::xml_node element, int parent, LinkKind kind, Rate bandwidth) {
    const auto nets = element.children("net");
    if (std::distance(nets.begin(), nets.end()) > 1) {
      const int adapter = add(element, DeviceKind::adapter);
      join(adapter, parent, kind, bandwidth);
      parent = adapter;
      kind = LinkKind::onchip;
    }
    for (const pugi::xml_node net : nets) {
      const std::string name = attribute(net, "name");
      const bool gpudirect = net.attribute("gdr").as_int() != 0;
      std::string model = gpudirect || name.starts_with("mlx") ? "infiniband" : "tcp";
      if (model == "infiniband" && net.attribute("speed").as_int() >= 400'000) model += "-ndr";
      if (name.starts_with("cxi")) model = "slingshot";
      if (is_efa(element.parent(), name)) model = "efa";
      const int nic = add(net, DeviceKind::nic, model);
      int megabits = net.attribute("speed").as_int();
      if (megabits <= 0) {
        assume("a NIC states no speed. Assuming 10 Gb/s, as NCCL does");
        megabits = 10'000;
      }
      const double latency = net.attribute("latency").as_double();
      type_.devices[nic].port = {
          .bandwidth = Rate::from_GBps(megabits / 8000.0),
          .gpudirect = gpudirect,
          .reported_latency = microseconds(latency > 0 && latency < 1e6 ? latency : 0)};
      join(nic, parent, kind, bandwidth);
    }
  }

  void read_gpu_links(const Gpu& gpu) {
    for (const pugi::xml_node link : gpu.element.children()) {
      const std::string_view tag = link.name();
      if (tag != "nvlink" && tag != "xgmi" && tag != "c2c") continue;
      const int count = xml_.count(link, "count", 0, 1024);
      if (count == 0) continue;
      const Rate bandwidth = scale_up_bandwidth(type_.devices[gpu.device]);
      const std::string target_class = attribute(link, "tclass");
      const auto peer = gpu_at_.find(attribute(link, "target"));
      if (tag == "c2c") {
        join(gpu.device, gpu.cpu, LinkKind::c2c,
             Rate::from_GBps(xml_.count(link, "bw", 1, 10'000'000) / 1000.0), count);
      } else if (target_class == "0x068000") {
        if (nvswitch_ < 0) nvswitch_ = add(link, DeviceKind::nvswitch);
        join(gpu.device, nvswitch_, LinkKind::nvlink, bandwidth, count);
      } else if (target_class == "0x068001") {
        join(gpu.device, gpu.cpu, LinkKind::c2c, bandwidth, count);
      } else if (peer == gpu_at_.end() || peer->second == gpu.device) {
        assume("ignoring links that lead to the GPU itself, or to one that is not listed");
      } else if (!listed_.contains({peer->second, gpu.device})) {
        listed_.emplace(gpu.device, peer->second);
        join(gpu.device, peer->second, link_kind_names().parse(tag), bandwidth, count);
      }
    }
  }

  /// Each generation of EFA shipped with one generation of GPU.
  void name_efa_generation() {
    const int capability = compute_capability(type_.devices[gpus_.front().device]);
    for (Device& device : type_.devices) {
      if (device.model != "efa") continue;
      const bool low_latency = device.port.reported_latency < microseconds(75);
      const int hopper_generation = low_latency ? 3 : 2;
      const int recent_generation = capability >= 100 ? 4 : hopper_generation;
      device.model += std::to_string(capability < 90 ? 1 : recent_generation);
    }
  }

  /// Ranks follow CUDA's device numbers, which need not be the order of the PCIe tree.
  void put_gpus_in_order() {
    const std::vector<int> places = type_.devices_of(DeviceKind::gpu);
    std::ranges::stable_sort(gpus_, {}, &Gpu::number);
    const std::vector<Device> before = type_.devices;
    std::vector<int> moved_to(before.size());
    std::iota(moved_to.begin(), moved_to.end(), 0);
    for (std::size_t i = 0; i < places.size(); ++i) {
      moved_to[gpus_[i].device] = places[i];
      type_.devices[places[i]].model = before[gpus_[i].device].model;
    }
    for (Link& link : type_.links) {
      link.from = moved_to[link.from];
      link.to = moved_to[link.to];
    }
  }

  const TextFile& file_;
  XmlDocument xml_;
  Warnings& warnings_;
  bool is_hint_file_ = false;
  NodeType type_{.name = "node"};
  std::map<DeviceKind, int> numbers_;
  std::vector<Gpu> gpus_;
  std::map<std::string, int> gpu_at_;
  std::set<std::pair<int, int>> listed_;  ///< each link is listed from both of its ends
  int nvswitch_ = -1;
};

}  // namespace

Topology read_nccl_xml(const TextFile& file, Warnings& warnings) {
  return {.name = std::filesystem::path(file.name).stem().string(),
          .description = "Imported from NCCL's topology XML",
          .node_types = {Importer(file, warnings).read()}};
}

}  // namespace collsim
