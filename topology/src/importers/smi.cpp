// `nvidia-smi topo -m` and `npu-smi info -t topo` say how near each two devices are. The PCIe tree
// is rebuilt from that: devices at PIX share a switch, and those at PXB a switch above it.

#include <algorithm>
#include <numeric>

#include "collsim/core/text.hpp"
#include "importers/formats.hpp"
#include "importers/path_matrix.hpp"

namespace collsim::importers {
namespace {

using RowGroup = std::vector<int>;

/// Each generation of GPU has its own number of NVLinks.
const GpuPart& likely_gpu(const PathMatrix& matrix) {
  const int links = matrix.links_of_a_gpu();
  if (links > 12) return gpu_part("H100");
  if (links == 0 || links > 6) return gpu_part("A100");
  const bool in_pairs = std::ranges::any_of(matrix.rows.front().cells,
                                            [](const auto& cell) { return cell.links == 4; });
  if (links == 4) return gpu_part(in_pairs ? "A40" : "P100");
  return gpu_part("V100");
}

class SmiImporter {
 public:
  SmiImporter(const TextFile& file, Warnings& warnings)
      : matrix_(read_path_matrix(file)), assumptions_(file.name, warnings), node_(assumptions_) {
    part_ = matrix_.is_ascend ? &gpu_part("910B") : gpu_named_in(file.text);
    if (part_ == nullptr || matrix_.is_ascend) {
      if (part_ == nullptr) part_ = &likely_gpu(matrix_);
      assumptions_.say(
          fmt::format("no known model is stated. Assuming {} ({})", part_->name, part_->model),
          "gpu.model=MODEL");
    }
    pcie_ = pcie_x16_rate(part_->pcie_generation);
    assumptions_.say(fmt::format("assuming PCIe Gen{} x16", part_->pcie_generation),
                     "pcie.bandwidth=RATE");
    if (matrix_.has_more) assumptions_.say("reading only the first of several tables");
  }

  NodeType read() {
    for (const PathMatrix::Row& row : matrix_.rows) {
      devices_.push_back(row.is_gpu ? node_.add(DeviceKind::gpu, part_->model) : add_nic(row));
      if (row.is_gpu) node_.set_product(devices_.back(), *part_);
    }
    for (const RowGroup& rows : rows_by_cpu()) {
      const int cpu = node_.add_cpu(cpu_model());
      for (const RowGroup& tree : groups_within(rows, PathMatrix::Code::pxb)) add_tree(tree, cpu);
    }
    std::vector<int> gpus = devices_;
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      if (!matrix_.rows[i].is_gpu) gpus[i] = -1;
    }
    add_scale_up_links(matrix_, gpus, node_);
    return node_.finish();
  }

 private:
  PathMatrix::Code code(int from, int to) const { return matrix_.rows[from].cells[to].code; }

  std::string_view cpu_model() const {
    if (matrix_.is_ascend) return "arm";
    if (part_->pcie_generation >= 5) return "sapphire-rapids";
    return part_->pcie_generation == 4 ? "amd" : "skylake";
  }

  int add_nic(const PathMatrix::Row& row) {
    assumptions_.say(fmt::format("assuming NICs of {} Gb/s", part_->nic_gigabits),
                     "nic.bandwidth=RATE");
    const Rate rate = gigabits(part_->nic_gigabits);
    return node_.add_nic(nic_model(lower(row.label), true, rate), {rate});
  }

  /// Splits rows into the groups that paths no farther than `farthest` hold together.
  std::vector<RowGroup> groups_within(RowGroup rest, PathMatrix::Code farthest) const {
    std::vector<RowGroup> groups;
    while (!rest.empty()) {
      RowGroup& group = groups.emplace_back(1, rest.front());
      rest.erase(rest.begin());
      for (std::size_t i = 0; i < group.size(); ++i) {
        const auto near = std::ranges::stable_partition(
            rest, [&](int row) { return code(group[i], row) > farthest; });
        group.insert(group.end(), near.begin(), near.end());
        rest.erase(near.begin(), near.end());
      }
    }
    return groups;
  }

  bool are_on_different_cpus(int one, int other) const {
    const std::string& first = matrix_.rows[one].affinity;
    const std::string& second = matrix_.rows[other].affinity;
    return code(one, other) == PathMatrix::Code::sys ||
           (!first.empty() && !second.empty() && first != second);
  }

  /// NVLink hides the PCIe path of a pair, so groups share a CPU unless something says otherwise.
  std::vector<RowGroup> rows_by_cpu() const {
    RowGroup all(matrix_.rows.size());
    std::iota(all.begin(), all.end(), 0);
    std::vector<RowGroup> cpus;
    for (const RowGroup& group : groups_within(all, PathMatrix::Code::phb)) {
      const auto conflicts = [&](int row) {
        return std::ranges::any_of(group, [&](int own) { return are_on_different_cpus(own, row); });
      };
      const auto shared = std::ranges::find_if(
          cpus, [&](const RowGroup& rows) { return std::ranges::none_of(rows, conflicts); });
      RowGroup& rows = shared == cpus.end() ? cpus.emplace_back() : *shared;
      rows.insert(rows.end(), group.begin(), group.end());
    }
    return cpus;
  }

  int add_switch(int parent) {
    const int bridge = node_.add(DeviceKind::pcie_switch);
    node_.join(bridge, parent, LinkKind::pcie, pcie_);
    return bridge;
  }

  void add_tree(const RowGroup& rows, int cpu) {
    const std::vector<RowGroup> branches = groups_within(rows, PathMatrix::Code::pix);
    const int top = rows.size() > 1 ? add_switch(cpu) : cpu;
    for (const RowGroup& branch : branches) {
      const int parent = branches.size() > 1 ? add_switch(top) : top;
      for (const int row : branch) node_.join(devices_[row], parent, LinkKind::pcie, pcie_);
    }
  }

  PathMatrix matrix_;
  Assumptions assumptions_;
  NodeBuilder node_;
  const GpuPart* part_;
  Rate pcie_;
  std::vector<int> devices_;
};

Topology read_smi(const TextFile& file, Warnings& warnings) {
  SmiImporter importer(file, warnings);
  return {.description = "Imported from a table of paths between devices",
          .node_types = {located({file.name}, [&] { return importer.read(); })}};
}

}  // namespace

const Format nvidia_smi_format{"nvidia-smi", has_path_matrix, read_smi};
const Format npu_smi_format{"npu-smi", has_path_matrix, read_smi};

}  // namespace collsim::importers
