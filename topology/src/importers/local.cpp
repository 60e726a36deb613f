#include "local.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>

#include "collsim/core/process.hpp"
#include "collsim/core/text.hpp"
#include "importers/path_matrix.hpp"

namespace collsim {
namespace importers {
namespace {

namespace fs = std::filesystem;

/// Empty if absent, or if the kernel refuses it, as it does the speed of a link that is down.
std::string kernel_value(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return std::string(trim(text.view()));
}

double leading_number(const fs::path& path) {
  return std::strtod(kernel_value(path).c_str(), nullptr);
}

/// With mlx5_2 before mlx5_10.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code absent;
  std::vector<fs::path> entries(fs::directory_iterator(folder, absent), {});
  std::ranges::sort(entries, {}, [](const fs::path& path) {
    return std::pair(path.native().size(), std::string_view(path.native()));
  });
  return entries;
}

bool is_bus_id(const std::string& name) {
  return std::ranges::count(name, ':') == 2 && contains(name, ".");
}

/// The PCI functions from the root port down to a device.
std::vector<fs::path> pci_chain(const fs::path& device) {
  std::error_code absent;
  std::vector<fs::path> chain;
  for (fs::path at = fs::canonical(device, absent); at.has_relative_path(); at = at.parent_path()) {
    if (is_bus_id(at.filename())) chain.insert(chain.begin(), at);
  }
  return chain;
}

std::string run_nvidia_smi(std::string_view arguments) {
  // A stuck driver would make it wait for ever.
  std::vector<std::string> words{"timeout", "60", "nvidia-smi"};
  for (const std::string_view word : split(arguments)) words.emplace_back(word);
  return output_of(words);
}

class LocalImporter {
 public:
  LocalImporter(const LocalMachine& machine, Warnings& warnings)
      : machine_(machine),
        sys_(fs::path(machine.root) / "sys"),
        assumptions_("this machine", warnings),
        node_(assumptions_) {}

  NodeType read() {
    add_cpus();
    if (!add_gpus_of_nvidia_smi() && !add_gpus_on_the_bus()) add_cores();
    if (!add_rdma_nics()) add_interfaces();
    return node_.finish();
  }

 private:
  struct Cpu {
    int device;
    std::string numa_node;
    int cores;
  };

  std::string cpu_model() const {
    const std::string text = kernel_value(fs::path(machine_.root) / "proc/cpuinfo");
    std::map<std::string_view, std::string> fields;
    for (const std::string_view line : lines_of(text)) {
      const auto halves = split(line, ":");
      if (halves.size() == 2) fields.emplace(trim(halves[0]), trim(halves[1]));
    }
    if (fields.contains("CPU implementer")) return "arm";
    if (fields["cpu"].starts_with("POWER")) return "power9";
    const auto number = [&](const char* key) { return to_integer(fields[key]).value_or(0); };
    return x86_model(fields["vendor_id"], number("cpu family"), number("model"));
  }

  /// The threads of a core share its list of siblings.
  static int cores_in(const fs::path& folder) {
    std::set<std::string> cores;
    for (const fs::path& entry : entries_of(folder)) {
      cores.insert(kernel_value(entry / "topology/thread_siblings_list"));
    }
    cores.erase("");
    return static_cast<int>(cores.size());
  }

  void add_cpus() {
    const std::string model = cpu_model();
    for (const fs::path& folder : entries_of(sys_ / "devices/system/node")) {
      const std::string name = folder.filename();
      // A NUMA node without cores is the memory of a GPU or an expander.
      const int cores = name.starts_with("node") ? cores_in(folder) : 0;
      if (cores > 0) cpus_.push_back({node_.add_cpu(model), name.substr(4), cores});
    }
    if (!cpus_.empty()) return;
    int cores = cores_in(sys_ / "devices/system/cpu");
    if (cores == 0) {
      // A sandbox may hide how threads share cores.
      const std::string text = kernel_value(fs::path(machine_.root) / "proc/cpuinfo");
      cores = std::ranges::count_if(lines_of(text),
                                    [](auto line) { return line.starts_with("processor"); });
    }
    if (cores == 0) {
      throw InputError("{} lists no CPU. {} needs Linux; give {}", sys_.string(), flag::local,
                       flag::topology);
    }
    cpus_.push_back({node_.add_cpu(model), "0", cores});
  }

  void add_cores() {
    for (const Cpu& cpu : cpus_) {
      for (int i = 0; i < cpu.cores; ++i) {
        node_.join(node_.add(DeviceKind::gpu, core_model), cpu.device, LinkKind::onchip,
                   unlimited_rate);
      }
    }
  }

  int cpu_near(const std::vector<fs::path>& chain) const {
    const std::string numa_node = chain.empty() ? "" : kernel_value(chain.back() / "numa_node");
    const auto found = std::ranges::find(cpus_, numa_node, &Cpu::numa_node);
    return (found == cpus_.end() ? cpus_.front() : *found).device;
  }

  /// The most that both ends can do: an idle link's current speed is far lower.
  Rate link_rate(const std::vector<fs::path>& chain, int index) const {
    const auto least = [&](const char* file) {
      const double own = index >= 0 ? leading_number(chain[index] / file) : 0;
      const double port = index >= 1 ? leading_number(chain[index - 1] / file) : 0;
      return port > 0 ? std::min(own, port) : own;
    };
    const double transfers = least("max_link_speed");
    const double lanes = least("max_link_width");
    if (transfers > 0 && lanes >= 1 && lanes <= 32) return pcie_rate(transfers, lanes);
    const int generation = part_ != nullptr ? part_->pcie_generation : 3;
    assumptions_.say(fmt::format("a PCIe link states no speed. Assuming Gen{} x16", generation),
                     "pcie.bandwidth=RATE");
    return pcie_x16_rate(generation);
  }

  /// Links a device to its CPU. A switch is two functions in the chain: its port up, and one down.
  void attach(int device, const std::vector<fs::path>& chain) {
    for (int index = static_cast<int>(chain.size()) - 1;; index -= 2) {
      const Rate rate = link_rate(chain, index);
      if (index < 3) {
        node_.join(device, cpu_near(chain), LinkKind::pcie, rate);
        return;
      }
      const auto [bridge, is_new] = switches_.try_emplace(chain[index - 2]);
      if (is_new) bridge->second = node_.add(DeviceKind::pcie_switch);
      node_.join(device, bridge->second, LinkKind::pcie, rate);
      if (!is_new) return;
      device = bridge->second;
    }
  }

  int add_gpu(std::string_view model, const fs::path& function) {
    const int gpu = node_.add(DeviceKind::gpu, model);
    if (part_ != nullptr) node_.set_product(gpu, *part_);
    const std::vector<fs::path> chain = pci_chain(function);
    if (part_ != nullptr && part_->is_beside_its_cpu) {
      assumptions_.say("assuming 450 GB/s between a Grace CPU and its GPU");
      node_.join(gpu, cpu_near(chain), LinkKind::c2c, Rate::from_GBps(450));
    } else {
      attach(gpu, chain);
    }
    return gpu;
  }

  std::string ask_nvidia_smi(std::string_view arguments) const {
    return machine_.nvidia_smi ? machine_.nvidia_smi(arguments) : "";
  }

  /// In a container it lists the GPUs that can be used, where the bus shows all.
  bool add_gpus_of_nvidia_smi() {
    const std::string list =
        ask_nvidia_smi("--query-gpu=pci.bus_id,compute_cap,name --format=csv,noheader");
    std::vector<int> gpus;
    for (const std::string_view line : lines_of(list)) {
      const auto cells = split(line, ",");
      const auto capability = cells.size() >= 3 ? to_number(trim(cells[1])) : std::nullopt;
      if (!capability) continue;
      // It writes the domain with eight digits, and the kernel with four.
      std::string bus_id = lower(trim(cells[0]));
      if (bus_id.find(':') == 8 && bus_id.starts_with("0000")) bus_id.erase(0, 4);
      part_ = gpu_named_in(cells[2]);
      gpus.push_back(
          add_gpu(fmt::format("sm{:.0f}", *capability * 10), sys_ / "bus/pci/devices" / bus_id));
    }
    if (gpus.size() > 1) add_nvlinks(gpus);
    return !gpus.empty();
  }

  void add_nvlinks(const std::vector<int>& gpus) {
    const TextFile table{"nvidia-smi topo -m", ask_nvidia_smi("topo -m")};
    if (has_path_matrix(table.text)) {
      const PathMatrix matrix = read_path_matrix(table);
      if (std::ranges::count(matrix.rows, true, &PathMatrix::Row::is_gpu) == std::ssize(gpus)) {
        add_scale_up_links(matrix, gpus, node_);
        return;
      }
    }
    assumptions_.say("`nvidia-smi topo -m` did not list the GPUs");
    node_.add_usual_board(part_ != nullptr ? *part_ : GpuPart{});
  }

  bool add_gpus_on_the_bus() {
    for (const fs::path& function : entries_of(sys_ / "bus/pci/devices")) {
      const std::string kind = kernel_value(function / "class");
      if (!kind.starts_with("0x03") && !kind.starts_with("0x12")) continue;
      const int vendor = hexadecimal(kernel_value(function / "vendor"));
      const int id = hexadecimal(kernel_value(function / "device"));
      if (const GpuPart* part = gpu_with_id(vendor, id)) {
        part_ = part;
        add_gpu(part->model, function);
      } else if (maker_with_id(vendor) == Maker::nvidia || maker_with_id(vendor) == Maker::amd ||
                 kind.starts_with("0x12")) {
        assumptions_.say(fmt::format("leaving out the unknown GPU {:04x}:{:04x}", vendor, id));
      }
    }
    if (part_ != nullptr) node_.add_usual_board(*part_);
    return part_ != nullptr;
  }

  void add_nic(const fs::path& function, const std::string& model, Port port) {
    const int nic = node_.add_nic(model, port);
    const std::vector<fs::path> chain = pci_chain(function);
    if (chain.empty()) {
      node_.join(nic, cpus_.front().device, LinkKind::onchip, unlimited_rate);
      return;
    }
    // The functions of a card share its PCIe link.
    const fs::path card = chain.back().parent_path() / chain.back().stem();
    std::error_code absent;
    if (!fs::exists(card.string() + ".1", absent)) {
      attach(nic, chain);
      return;
    }
    const auto [adapter, is_new] = switches_.try_emplace(card);
    if (is_new) {
      adapter->second = node_.add(DeviceKind::adapter);
      attach(adapter->second, chain);
    }
    node_.join(nic, adapter->second, LinkKind::onchip, unlimited_rate);
  }

  Rate stated_or_usual(double gigabits_stated, const std::string& name) const {
    if (gigabits_stated > 0) return gigabits(gigabits_stated);
    assumptions_.say(fmt::format("{} states no speed. Assuming 10 Gb/s", name),
                     "nic.bandwidth=RATE");
    return gigabits(10);
  }

  bool add_rdma_nics() {
    for (const fs::path& device : entries_of(sys_ / "class/infiniband")) {
      for (const fs::path& port : entries_of(device / "ports")) {
        if (!contains(kernel_value(port / "state"), "ACTIVE")) continue;
        const Rate rate = stated_or_usual(leading_number(port / "rate"), device.filename());
        std::string model = nic_model(device.filename().string(), true, rate);
        if (kernel_value(port / "link_layer") == "Ethernet") model = "roce";
        Port settings{rate};
        if (kernel_value(device / "device/device").starts_with("0xefa")) {
          model = "efa";
          settings.reported_latency = microseconds(rate > gigabits(100) ? 35 : 75);
        }
        add_nic(device / "device", model, settings);
        if (part_ != nullptr) assumptions_.say("assuming GPUDirect RDMA", "nic.gpudirect=false");
      }
    }
    return node_.type().nic_count() > 0;
  }

  /// Slingshot if there is any, else the physical interfaces, else the first virtual one.
  void add_interfaces() {
    std::array<std::vector<fs::path>, 3> choices;
    for (const fs::path& interface : entries_of(sys_ / "class/net")) {
      const std::string state = kernel_value(interface / "operstate");
      if (interface.filename() == "lo" || (state != "up" && state != "unknown")) continue;
      std::error_code absent;
      if (fs::exists(interface / "device", absent)) {
        choices[interface.filename().string().starts_with("hsn") ? 0 : 1].push_back(interface);
      } else if (choices[2].empty()) {
        choices[2].push_back(interface);
      }
    }
    const auto* const best = std::ranges::find_if(choices, [](auto& all) { return !all.empty(); });
    if (best == choices.end()) return;
    for (const fs::path& interface : *best) {
      const std::string name = interface.filename();
      const Rate rate = stated_or_usual(leading_number(interface / "speed") / 1000, name);
      const std::string model = nic_model(name, false, rate);
      add_nic(interface / "device", model, {.bandwidth = rate, .gpudirect = model != "tcp"});
    }
  }

  const LocalMachine& machine_;
  fs::path sys_;
  Assumptions assumptions_;
  NodeBuilder node_;
  std::vector<Cpu> cpus_;
  std::map<fs::path, int> switches_;  ///< and adapters
  const GpuPart* part_ = nullptr;
};

}  // namespace
}  // namespace importers

Topology local_topology(const LocalMachine& machine, Warnings& warnings) {
  return {.name = "local",
          .description = "Read from this machine",
          .node_types = {importers::LocalImporter(machine, warnings).read()}};
}

Topology local_topology(Warnings& warnings) {
  return local_topology({.nvidia_smi = importers::run_nvidia_smi}, warnings);
}

}  // namespace collsim
