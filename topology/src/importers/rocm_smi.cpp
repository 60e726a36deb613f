// `rocm-smi --showtopo` prints a matrix each of weights, hops and link types, and then each GPU's
// NUMA node. `--shownodesbw` adds a matrix of bandwidths. Any one matrix is enough.

#include <algorithm>
#include <cmath>
#include <map>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "importers/formats.hpp"
#include "importers/node_builder.hpp"
#include "importers/pasted_matrix.hpp"

namespace collsim::importers {
namespace rocm_smi {
namespace {

constexpr int most_rows = 512;
/// The driver weighs 15 for each xGMI hop, and 20 from a GPU to its CPU over PCIe.
constexpr int xgmi_weight = 15;
constexpr int weight_through_one_cpu = 40;

enum class Section : std::uint8_t { weight, hops, type, bandwidth, other };

struct Row {
  std::vector<std::string> cells;
  int line = 0;
};

using Matrix = std::vector<Row>;

std::optional<Section> section_headed(std::string_view line) {
  if (contains(line, "WEIGHT BETWEEN")) return Section::weight;
  if (contains(line, "HOPS BETWEEN")) return Section::hops;
  if (contains(line, "LINK TYPE BETWEEN")) return Section::type;
  return std::nullopt;
}

/// For a matrix that was pasted without its heading.
Section section_shown_by(const Matrix& matrix) {
  constexpr int most_hops = 4;
  Section section = Section::other;
  for (const Row& row : matrix) {
    for (const std::string& cell : row.cells) {
      if (cell == "XGMI" || cell == "PCIE") return Section::type;
      if (contains(cell, "-")) return Section::bandwidth;
      if (to_integer(cell) > most_hops) return Section::weight;
      if (to_integer(cell) > 0) section = Section::hops;
    }
  }
  return section;
}

class Tables {
 public:
  Tables(const TextFile& file, const Assumptions& assumptions) : file_(file.name) {
    for (const PastedLine& line : pasted_lines(file.text)) read_line(line);
    close_matrix();
    if (matrices_.empty()) {
      throw InputError(
          "{}: says nothing of the links between GPUs. Give all that `rocm-smi --showtopo` prints",
          file_);
    }
    if (has_more_) assumptions.say("reading only the first of several tables");
    gpus_ = static_cast<int>(matrices_.begin()->second.size());
    for (const auto& [section, matrix] : matrices_) check(matrix);
  }

  int gpus() const { return gpus_; }
  bool has(Section section) const { return matrices_.contains(section); }

  /// Through other GPUs too, as on an MI250's board.
  bool is_xgmi(int a, int b) const {
    if (const std::string_view type = cell(Section::type, a, b); type == "XGMI" || type == "PCIE")
      return type == "XGMI";
    if (const auto hops = number(Section::hops, a, b)) return *hops == 1;
    if (const auto weight = number(Section::weight, a, b))
      return *weight <= xgmi_weight || (*weight % xgmi_weight == 0 && *weight < 6 * xgmi_weight);
    return contains(cell(Section::bandwidth, a, b), "-");
  }

  /// The xGMI links that join two GPUs directly. Without bandwidths, such a pair is taken to have
  /// one.
  int links(int a, int b) const {
    if (!is_xgmi(a, b)) return 0;
    // The least is the rate of one link, and the most that of all.
    if (const auto ends = split(cell(Section::bandwidth, a, b), "-"); ends.size() == 2) {
      const double one = to_number(ends[0]).value_or(0);
      const double all = to_number(ends[1]).value_or(0);
      return one > 0 ? static_cast<int>(std::clamp(std::round(all / one), 1.0, 16.0)) : 0;
    }
    return number(Section::weight, a, b) > xgmi_weight || number(Section::hops, a, b) > 1 ? 0 : 1;
  }

  bool share_a_cpu(int a, int b) const {
    if (numa_.contains(a) && numa_.contains(b)) return numa_.at(a) == numa_.at(b);
    if (a == b || is_xgmi(a, b)) return true;
    if (const auto hops = number(Section::hops, a, b)) return *hops <= 2;
    return number(Section::weight, a, b) <= weight_through_one_cpu;
  }

 private:
  void read_line(const PastedLine& line) {
    static const RE2 numa(R"(GPU\[(\d{1,4})\].*NUMA NODE ?: ?(\d{1,6}))");
    static const RE2 row(
        R"((?:^| )GPU(\d{1,4})((?: (?:\d+(?:-\d+)?|PCIE|XGMI|XXXX|N/A|TRUE|FALSE))+)$)");
    std::string text;
    for (const std::string& word : line.words) text += (text.empty() ? "" : " ") + word;
    int gpu = 0;
    std::string cells;
    if (int node = 0; RE2::PartialMatch(text, numa, &gpu, &node)) {
      numa_.try_emplace(gpu, node);
    } else if (RE2::PartialMatch(text, row, &gpu, &cells)) {
      if (gpu == 0 && !open_.empty()) close_matrix();
      if (gpu != std::ssize(open_) || gpu == most_rows) {
        throw InputError("{}:{}: expected the row of GPU{}, of at most {}. Give the table unedited",
                         file_, line.number, open_.size(), most_rows);
      }
      const auto words = split(cells);
      open_.push_back({{words.begin(), words.end()}, line.number});
    } else if (const auto section = section_headed(text)) {
      close_matrix();
      heading_ = section;
    }
  }

  void close_matrix() {
    if (open_.empty()) return;
    const Section section = heading_.value_or(section_shown_by(open_));
    if (section != Section::other && !matrices_.try_emplace(section, open_).second)
      has_more_ = true;
    open_.clear();
    heading_.reset();
  }

  void check(const Matrix& matrix) const {
    for (const Row& row : matrix) {
      if (std::ssize(row.cells) == gpus_ && std::ssize(matrix) == gpus_) continue;
      throw InputError("{}:{}: the row has {}, in a table of {} for {}. Give the whole table",
                       file_, row.line, counted(std::ssize(row.cells), "cell"),
                       counted(std::ssize(matrix), "row"), counted(gpus_, "GPU"));
    }
  }

  std::string_view cell(Section section, int a, int b) const {
    return has(section) ? std::string_view(matrices_.at(section)[a].cells[b]) : "";
  }

  std::optional<std::int64_t> number(Section section, int a, int b) const {
    return to_integer(cell(section, a, b));
  }

  std::string file_;
  std::map<Section, Matrix> matrices_;
  std::map<int, int> numa_;
  Matrix open_;
  std::optional<Section> heading_;
  bool has_more_ = false;
  int gpus_ = 0;
};

int count_linked_pairs(const Tables& tables) {
  int pairs = 0;
  for (int a = 0; a < tables.gpus(); ++a) {
    for (int b = 0; b < a; ++b) pairs += tables.links(a, b) > 0 ? 1 : 0;
  }
  return pairs;
}

/// `rocm-smi --showproductname` names the product, or at least its architecture.
const GpuPart& part_in(std::string_view text, const Tables& tables,
                       const Assumptions& assumptions) {
  const GpuPart* named = gpu_named_in(text);
  if (std::string model; RE2::PartialMatch(lower(text), R"(\b(gfx[0-9a-f]{3,4})\b)", &model) &&
                         gpu_with_model(model) != nullptr) {
    if (named == nullptr || named->model != model) named = gpu_with_model(model);
  }
  if (named != nullptr && named->maker == Maker::amd) return *named;
  const int gpus = tables.gpus();
  const bool is_full_board = gpus > 4 && count_linked_pairs(tables) == gpus * (gpus - 1) / 2;
  const GpuPart& part = gpu_part(is_full_board ? "MI300X" : "MI250X");
  assumptions.say(fmt::format("no model is stated. Assuming {} ({})",
                              is_full_board ? "MI300X" : "the MI200 series", part.model),
                  "gpu.model=MODEL");
  return part;
}

void add_xgmi(const Tables& tables, const GpuPart& part, const Assumptions& assumptions,
              NodeBuilder& node) {
  const int gpus = tables.gpus();
  const int pairs = count_linked_pairs(tables);
  const bool is_counted = tables.has(Section::bandwidth);
  // An MI250 shows as two GPUs, which four links join. Its boards are no full mesh.
  const bool has_modules =
      part.model == "gfx90a" && gpus == 8 && pairs > 2 * gpus / 3 && pairs < gpus * (gpus - 1) / 2;
  if (!is_counted && pairs > 0 && part.link_rate < gpu_part("MI300X").link_rate) {
    assumptions.say(
        fmt::format("assuming one xGMI link to each neighbour{}. Add what `rocm-smi --shownodesbw` "
                    "prints to count them",
                    has_modules ? ", and four within a module" : ""));
  }
  for (int a = 0; a < gpus; ++a) {
    for (int b = a + 1; b < gpus; ++b) {
      const int links = tables.links(a, b);
      const bool is_module = !is_counted && has_modules && a / 2 == b / 2;
      if (links > 0) node.join_gpu(a, b, LinkKind::xgmi, is_module ? 4 : links);
    }
  }
}

Topology read(const TextFile& file, Warnings& warnings) {
  const Assumptions assumptions(file.name, warnings);
  const Tables tables(file, assumptions);
  const GpuPart& part = part_in(file.text, tables, assumptions);
  assumptions.say(fmt::format("assuming PCIe Gen{} x16", part.pcie_generation),
                  "pcie.bandwidth=RATE");
  return located({file.name}, [&] {
    NodeBuilder node(assumptions);
    for (int gpu = 0; gpu < tables.gpus(); ++gpu) node.add(DeviceKind::gpu, part.model);
    std::vector<int> cpus;
    for (int gpu = 0; gpu < tables.gpus(); ++gpu) {
      int first = 0;
      while (!tables.share_a_cpu(first, gpu)) ++first;
      cpus.push_back(first < gpu ? cpus[first] : node.add_cpu("amd"));
      node.join(gpu, cpus.back(), LinkKind::pcie, pcie_x16_rate(part.pcie_generation));
    }
    add_xgmi(tables, part, assumptions, node);
    return Topology{.description = "Imported from rocm-smi", .node_types = {node.finish()}};
  });
}

bool recognises(std::string_view text) {
  static const RE2 mark(
      R"((?i)between two GPUs|\(Topology\) Numa|GPU0[ \t,;|"]+(?:0[ \t,;|"]+(?:XGMI|PCIE|\d+\b)|N/A[ \t,;|"]+\d+-\d))",
      RE2::Latin1);
  return RE2::PartialMatch(text, mark);
}

}  // namespace
}  // namespace rocm_smi

const Format rocm_smi_format{"rocm-smi", rocm_smi::recognises, rocm_smi::read};

}  // namespace collsim::importers
