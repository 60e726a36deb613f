#include "importers/path_matrix.hpp"

#include <algorithm>
#include <optional>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "importers/pasted_matrix.hpp"

namespace collsim::importers {
namespace {

using Cell = PathMatrix::Cell;
using Code = PathMatrix::Code;

constexpr int most_matrix_rows = 512;
constexpr int most_nvlinks_of_a_gpu = 18;
constexpr int hccs_links_of_an_npu = 7;

bool is_numbered(std::string_view word, std::string_view stem) {
  return word.starts_with(stem) && to_integer(word.substr(stem.size())).value_or(-1) >= 0;
}

bool names_accelerator(std::string_view word) {
  return is_numbered(word, "GPU") || is_numbered(word, "NPU") || is_numbered(word, "PHY-ID");
}

std::optional<Cell> to_cell(std::string_view word) {
  using enum Code;
  static constexpr auto codes = std::to_array<Named<Code>>({{"X", self},
                                                            {"PIX", pix},
                                                            {"PXB", pxb},
                                                            {"PHB", phb},
                                                            {"NODE", phb},
                                                            {"SYS", sys},
                                                            {"SOC", sys},
                                                            {"NA", unknown},
                                                            {"HCCS", hccs},
                                                            {"HCCS_SW", hccs_switch},
                                                            {"SIO", hccs_switch}});
  if (is_numbered(word, "NV") && word.size() <= 4 && to_integer(word.substr(2)) > 0) {
    return Cell{nvlink, static_cast<int>(*to_integer(word.substr(2)))};
  }
  const auto* const found = std::ranges::find(codes, word, &Named<Code>::name);
  if (found == codes.end()) return std::nullopt;
  if (found->value == hccs_switch) return Cell{hccs_switch, hccs_links_of_an_npu};
  return Cell{found->value, found->value == hccs ? 1 : 0};
}

/// A row is a label and codes, one of them X. Rows name themselves, so the header is not needed.
std::optional<PathMatrix::Row> to_matrix_row(const PastedLine& line) {
  const std::vector<std::string>& words = line.words;
  auto word = std::ranges::find_if(words, names_accelerator);
  if (word == words.end()) {
    word = std::ranges::find_if(words, [](const auto& text) { return to_cell(text).has_value(); });
    if (word == words.begin()) return std::nullopt;
    --word;
  }
  const auto self = std::find(word + 1, words.end(), "X");
  if (self == words.end() || (self + 1 != words.end() && self[1] == "=")) return std::nullopt;
  PathMatrix::Row row{.label = *word, .is_gpu = names_accelerator(*word), .line = line.number};
  for (++word; word != words.end() && to_cell(*word); ++word) row.cells.push_back(*to_cell(*word));
  if (word == words.end() || word->starts_with("N/A") || *word == "LEGEND:") return row;
  // The end of a range may have run into the next column.
  row.affinity = word->substr(0, word->find('-'));
  return row;
}

void check_matrix(const PathMatrix& matrix, const std::string& file) {
  const std::size_t size = matrix.rows.size();
  for (std::size_t i = 0; i < size; ++i) {
    const PathMatrix::Row& row = matrix.rows[i];
    located({file, row.line}, [&] {
      if (row.cells.size() != size) {
        throw InputError(
            "the row of {} has {} for {}{}. Give the whole table, of codes such as NV4 and SYS",
            quote(row.label), counted(std::ssize(row.cells), "known code"),
            counted(std::ssize(matrix.rows), "row"),
            row.cells.size() < size && !row.affinity.empty() ? ", then " + quote(row.affinity)
                                                             : "");
      }
      if (row.cells[i].code != Code::self) {
        throw InputError("{} has no X in column {}. Keep the rows in the columns' order",
                         quote(row.label), i + 1);
      }
      for (std::size_t j = 0; j < i; ++j) {
        if (row.cells[j] == matrix.rows[j].cells[i] && row.cells[j].code != Code::self) continue;
        throw InputError("{} and {} disagree about the path between them. Give the table unedited",
                         quote(row.label), quote(matrix.rows[j].label));
      }
    });
  }
}

void name_nics_from_legend(const PastedLine& line, PathMatrix& matrix) {
  std::vector<std::string_view> words;
  for (const std::string& word : line.words)
    std::ranges::copy(split(word, ":"), std::back_inserter(words));
  for (std::size_t i = 1; i < words.size(); ++i) {
    // In a header, the next column follows.
    if (!is_numbered(words[i - 1], "NIC") || is_numbered(words[i], "NIC") || words[i] == "CPU")
      continue;
    const auto row = std::ranges::find(matrix.rows, words[i - 1], &PathMatrix::Row::label);
    if (row != matrix.rows.end()) row->label = words[i];
  }
}

int total_links(const PathMatrix::Row& row) {
  int total = 0;
  for (const Cell& cell : row.cells) total += cell.links;
  return total;
}

int widest_link(const PathMatrix::Row& row) {
  return std::ranges::max(row.cells, {}, &Cell::links).links;
}

/// Through a switch, every peer is shown with all of the GPU's links: more in all than a GPU has.
bool is_on_switch(const PathMatrix::Row& row) {
  const auto has = [&](Code code) { return std::ranges::count(row.cells, code, &Cell::code) > 0; };
  return has(Code::hccs_switch) || (has(Code::nvlink) && total_links(row) > most_nvlinks_of_a_gpu);
}

}  // namespace

int PathMatrix::links_of_a_gpu() const {
  int most = 0;
  for (const Row& row : rows) {
    most = std::max(most, is_on_switch(row) ? widest_link(row) : total_links(row));
  }
  return most;
}

bool has_path_matrix(std::string_view text) {
  static const std::string gap = R"((?:[ \t,;|"*`\x80-\xFF]|\\t|&nbsp;|&#x?9;|</?t[dh]>))";
  static const RE2 row(R"((?i)(?:GPU|NPU|Phy-ID)\d+(?:)" + gap + R"(+X\b|)" + gap + "*X" + gap +
                           R"(*(?:NV\d|PIX|PXB|PHB|NODE|SYS|SOC|HCCS|SIO)))",
                       RE2::Latin1);
  return RE2::PartialMatch({text.data(), text.size()}, row);
}

PathMatrix read_path_matrix(const TextFile& file) {
  PathMatrix matrix;
  for (const PastedLine& line : mend_matrix_rows(pasted_lines(file.text))) {
    auto row = to_matrix_row(line);
    if (!row) {
      name_nics_from_legend(line, matrix);
      continue;
    }
    if (matrix.rows.empty() ? !row->is_gpu : row->cells.empty() && !row->is_gpu) continue;
    matrix.has_more = !matrix.rows.empty() && row->label == matrix.rows.front().label;
    if (matrix.has_more) break;
    if (std::ssize(matrix.rows) == most_matrix_rows) {
      throw InputError("{}:{}: more than the limit of {} rows", file.name, line.number,
                       most_matrix_rows);
    }
    matrix.rows.push_back(std::move(*row));
  }
  if (matrix.rows.empty()) {
    throw InputError(
        "{}: no row such as 'GPU0 X NV4'. Give what `nvidia-smi topo -m` or `npu-smi info -t topo` "
        "prints",
        file.name);
  }
  check_matrix(matrix, file.name);
  matrix.is_ascend = !matrix.rows.front().label.starts_with("GPU");
  return matrix;
}

void add_scale_up_links(const PathMatrix& matrix, std::span<const int> devices, NodeBuilder& node) {
  const LinkKind kind = matrix.is_ascend ? LinkKind::hccs : LinkKind::nvlink;
  // A GPU that lost links may show few enough for a mesh, but its peers do not.
  const bool has_switch = std::ranges::any_of(matrix.rows, is_on_switch);
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const PathMatrix::Row& row = matrix.rows[i];
    if (devices[i] < 0 || total_links(row) == 0) continue;
    if (has_switch) node.join_gpu(devices[i], node.nvswitch(), kind, widest_link(row));
    for (std::size_t j = i + 1; j < devices.size() && !has_switch; ++j) {
      if (devices[j] < 0 || row.cells[j].links == 0) continue;
      node.join_gpu(devices[i], devices[j], kind, row.cells[j].links);
    }
  }
}

}  // namespace collsim::importers
