#include "collsim/topology/part_names.hpp"

#include <algorithm>
#include <array>

#include "collsim/core/text.hpp"

namespace collsim {
namespace {

// The counts are from the makers' data sheets. An architecture's first entry is its usual server
// part.
constexpr auto gpu_products = std::to_array<GpuProduct>({
    {"H100", "sm90", 132},
    {"H200", "sm90", 132},
    {"H800", "sm90", 132},
    {"H20", "sm90", 78},
    {"GH200", "sm90", 132},
    {"A100", "sm80", 108},
    {"A800", "sm80", 108},
    {"A30", "sm80", 56},
    {"B200", "sm100", 148},
    {"GB200", "sm100", 148},
    {"B300", "sm103"},
    {"GB300", "sm103"},
    {"V100", "sm70", 80},
    {"L40S", "sm89", 142},
    {"L40", "sm89", 142},
    {"L20", "sm89", 92},
    {"L4", "sm89", 58},
    {"RTX 4090", "sm89", 128},
    {"RTX 6000 Ada", "sm89", 142},
    {"RTX PRO 6000", "sm120", 188},
    {"RTX 5090", "sm120", 170},
    {"GB10", "sm121", 48},
    {"A40", "sm86", 84},
    {"A10", "sm86", 72},
    {"A10G", "sm86", 80},
    {"RTX A6000", "sm86", 84},
    {"RTX A5000", "sm86", 64},
    {"RTX 3090", "sm86", 82},
    {"MI300X", "gfx942", 304},
    {"MI325X", "gfx942", 304},
    {"MI355X", "gfx950", 256},
    {"910B", "ascend910b"},
    {"MI350X", "gfx950", 256},
    {"MI300A", "gfx942", 228},
    {"MI250X", "gfx90a", 110},
    {"MI250", "gfx90a", 104},
    {"MI210", "gfx90a", 104},
    {"MI100", "gfx908", 120},
    {"T4", "sm75", 40},
    {"P100", "sm60", 56},
    {"910A", "ascend910a"},
    {"910C", "ascend910c"},
});

/// Architectures with no product above.
constexpr std::array<std::string_view, 5> other_architectures{"sm61", "sm72", "sm87", "sm101",
                                                              "sm110"};

const NameTable<std::string_view>& nic_models() {
  static const NameTable<std::string_view> models("NIC model",
                                                  {{"infiniband", "infiniband"},
                                                   {"infiniband-ndr", "infiniband-ndr"},
                                                   {"roce", "roce"},
                                                   {"ascend-roce", "ascend-roce"},
                                                   {"slingshot", "slingshot"},
                                                   {"efa1", "efa1"},
                                                   {"efa2", "efa2"},
                                                   {"efa3", "efa3"},
                                                   {"efa4", "efa4"},
                                                   {"tcp", "tcp"},
                                                   {"ib", "infiniband"},
                                                   {"edr", "infiniband"},
                                                   {"hdr", "infiniband"},
                                                   {"ndr", "infiniband-ndr"},
                                                   {"rocev2", "roce"},
                                                   {"socket", "tcp"}});
  return models;
}

std::optional<GpuProduct> find_architecture(const std::string& key) {
  // nvcc writes sm_90a for code that uses Hopper's own instructions.
  const auto is_it = [&](std::string_view architecture) {
    return key == architecture || (key.starts_with("sm") && key == std::string(architecture) + "a");
  };
  const auto* product = std::ranges::find_if(gpu_products, is_it, &GpuProduct::architecture);
  if (product != gpu_products.end()) return GpuProduct{.architecture = product->architecture};
  const auto* other = std::ranges::find_if(other_architectures, is_it);
  if (other != other_architectures.end()) return GpuProduct{.architecture = *other};
  return std::nullopt;
}

/// Ascend's names run on, as in Ascend910B3.
bool spells(const std::string& words, const GpuProduct& product) {
  const std::string name = folded(product.name);
  if (!product.architecture.starts_with("ascend")) return words == name;
  return words.starts_with(name) || words.starts_with(product.architecture);
}

}  // namespace

std::optional<GpuProduct> find_gpu(std::string_view name) {
  if (const auto architecture = find_architecture(folded(name))) return architecture;
  constexpr std::size_t most_words_in_a_name = 3;
  const std::vector<std::string_view> words = split(name, " \t-_/,()");
  for (std::size_t first = 0; first < words.size(); ++first) {
    std::string run;
    for (std::size_t i = first; i < std::min(words.size(), first + most_words_in_a_name); ++i) {
      run += folded(words[i]);
      const auto* found = std::ranges::find_if(
          gpu_products, [&](const GpuProduct& product) { return spells(run, product); });
      if (found != gpu_products.end()) return *found;
    }
  }
  return std::nullopt;
}

std::optional<std::string_view> find_nic_model(std::string_view name) {
  return nic_models().find(name);
}

void set_model(Device& device, std::string_view name) {
  std::string model = lower(name);
  if (device.kind == DeviceKind::nic) model = find_nic_model(name).value_or(model);
  const auto product = device.kind == DeviceKind::gpu ? find_gpu(name) : std::nullopt;
  device.model = product ? product->architecture : model;
  if (!product || product->name.empty()) return;
  device.multiprocessors = 0;
  if (multiprocessors_of(device) != product->multiprocessors)
    device.multiprocessors = product->multiprocessors;
}

bool is_known_model(DeviceKind kind, std::string_view name) {
  return kind == DeviceKind::nic ? find_nic_model(name).has_value() : find_gpu(name).has_value();
}

InputError unknown_model(DeviceKind kind, std::string_view name) {
  std::vector<std::string_view> known;
  if (kind == DeviceKind::nic) {
    known = split("infiniband infiniband-ndr roce ascend-roce slingshot efa1 efa2 efa3 efa4 tcp");
    return unknown_name("NIC model", name, known);
  }
  for (const GpuProduct& product : gpu_products) known.push_back(product.name);
  for (const GpuProduct& product : gpu_products) known.push_back(product.architecture);
  return unknown_name("GPU model", name, known);
}

int multiprocessors_of(const Device& gpu) {
  if (gpu.multiprocessors > 0) return gpu.multiprocessors;
  const auto* usual = std::ranges::find(gpu_products, gpu.model, &GpuProduct::architecture);
  return usual == gpu_products.end() ? 0 : usual->multiprocessors;
}

}  // namespace collsim
