// A row is: size count type [redop] [root], then blocks of time algbw busbw #wrong. The first block
// is out of place. With -I each block has four more cells, and -S adds a timestamp at the end.

#include "readers/nccl_tests/row.hpp"

#include <algorithm>
#include <cmath>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "collsim/topology/topology.hpp"
#include "readers/runs.hpp"

namespace collsim::readers {
namespace {

constexpr std::size_t leading_cells = 3;
constexpr std::size_t plain_block = 4;
constexpr std::size_t per_iteration_block = 8;
constexpr std::string_view separators = " \t|";

bool is_reduction(std::string_view cell) {
  static const RE2 reduction("(?i)sum|prod|max|min|avg|mulsum|none");
  return RE2::FullMatch(cell, reduction);
}

bool is_value(std::string_view cell) {
  static const RE2 value(R"((?i)-?(?:[\d.]+(?:e[-+]?\d+)?\*?|nan|inf)|N/A)");
  return RE2::FullMatch(cell, value);
}

std::optional<int> decimals_of(std::string_view number) {
  const auto point = number.find('.');
  if (point == std::string_view::npos) return std::nullopt;
  return static_cast<int>(std::min(number.find_first_of("eE"), number.size()) - point - 1);
}

Rounded to_rounded(std::string_view cell) {
  const auto value = to_number(cell);
  if (!value || *value < 0) return {};
  const auto e = cell.find_first_of("eE");
  const double scale =
      e == std::string_view::npos || *value == 0 ? 1 : std::pow(10, std::floor(std::log10(*value)));
  return {*value, 0.5 * scale * std::pow(10, -decimals_of(cell).value_or(0))};
}

/// Old versions print the largest rounding error here, as in 2e-07. Neither has plain decimals:
/// such a cell is a time, in a row that lost one.
void read_check(std::string_view cell, ResultRow& row) {
  static const RE2 no_number(R"((?i)-?(?:nan|inf))");
  const double value = decimals_of(cell) && !contains(cell, "e") ? 0 : to_number(cell).value_or(0);
  if (cell.ends_with('*') || value >= 1 || RE2::FullMatch(cell, no_number)) row.is_wrong = true;
  row.largest_error = std::max(row.largest_error, value);
}

}  // namespace

std::optional<RowCells> RowCells::start(std::string_view text, int line,
                                        std::optional<ColumnHeader> header) {
  static const RE2 row(
      R"((?i)(?:^|[\s|:\]>`"])(-?\d[^\s|:]*[\s|]+\d+[\s|]+)"
      R"((?:u?int(?:8|32|64)|int|char|half|float|double|bfloat16|f8e\dm\d|fp8_\w+)(?:[\s|].*)?)$)");
  re2::StringPiece found;
  if (!RE2::PartialMatch(text, row, &found)) return std::nullopt;
  RowCells cells;
  cells.line_ = line;
  cells.header_ = header;
  const auto prefix = split(text.substr(0, found.data() - text.data()), separators);
  if (!prefix.empty() && (prefix.back().ends_with(':') || prefix.back().ends_with(']')))
    cells.tag_ = prefix.back();
  cells.cells_ = cells.untagged_words({found.data(), found.size()});
  if (cells.cells_.size() < leading_cells) return std::nullopt;
  // Prose goes on in words: "on 2 8 float values".
  const auto rest = std::span(cells.cells_).subspan(leading_cells);
  if (!rest.empty() && std::ranges::none_of(rest, is_value) && !is_reduction(rest.front())) {
    return std::nullopt;
  }
  return cells;
}

/// A row is written in pieces, and a launcher may put its tag before each.
std::vector<std::string> RowCells::untagged_words(std::string_view text) const {
  static const RE2 rank_tag(R"(\[(?:rank)?\d+(?:,\d+)?\]:?$)");
  std::vector<std::string> words;
  for (const std::string_view piece : split(text, separators)) {
    std::string word(piece);
    if (word.ends_with(tag_)) word.resize(word.size() - tag_.size());
    if (contains(word, "]")) RE2::Replace(&word, rank_tag, "");
    // srun's label of another task can land inside a row too.
    if (!word.empty() && !word.ends_with(':')) words.push_back(std::move(word));
  }
  return words;
}

void RowCells::drop_message() {
  const auto is_cell = [](const std::string& cell) { return is_value(cell) || is_reduction(cell); };
  cells_.erase(std::find_if_not(cells_.begin() + leading_cells, cells_.end(), is_cell),
               cells_.end());
}

std::size_t RowCells::width() const {
  const auto blocks = std::span(cells_).subspan(time_index());
  return std::min<std::size_t>(std::ranges::find_if_not(blocks, is_value) - blocks.begin(),
                               2 * block_size());
}

bool RowCells::extend(std::string_view text) {
  const std::vector<std::string> words = untagged_words(text);
  const auto first = std::ranges::find_if(words, is_value);
  const std::size_t held = cells_.size() - time_index();
  const bool ends_with_block = held % plain_block == 0 && held < 2 * block_size();
  const auto offered = static_cast<std::size_t>(words.end() - first);
  if (!ends_with_block || offered < plain_block ||
      !std::all_of(first, first + plain_block, is_value) || !contains(first[1], ".")) {
    return false;
  }
  cells_.insert(cells_.end(), first, words.end());
  return true;
}

std::size_t RowCells::time_index() const {
  // Times lose their decimals from here up, and roots hardly ever get here.
  constexpr int least_whole_time = 10'000;
  std::size_t index = leading_cells;
  if (index < cells_.size() && is_reduction(cells_[index])) ++index;
  const auto whole = index < cells_.size() ? to_integer(cells_[index]) : std::nullopt;
  if (!whole || *whole < -1) return index;
  const bool is_root = *whole <= 0 || (header_ ? header_->has_root : *whole < least_whole_time);
  return index + (is_root ? 1 : 0);
}

std::size_t RowCells::block_size() const {
  // A plain row's eighth cell is the in-place #wrong; with -I it is a percentage, with decimals.
  const std::size_t eighth = time_index() + per_iteration_block - 1;
  const bool is_percentage =
      eighth < cells_.size() && decimals_of(cells_[eighth]) && !contains(cells_[eighth], "e");
  return is_percentage ? per_iteration_block : plain_block;
}

std::optional<ResultRow> RowCells::parse() const {
  const std::size_t time = time_index();
  if (cells_.size() <= time + 1) return std::nullopt;
  const auto cell = [&](std::size_t index) {
    return index < cells_.size() ? std::string_view(cells_[index]) : "";
  };
  ResultRow row{.count = parse_size(cells_[1]), .type = data_type_names().parse(cells_[2])};
  // Only version 1 prints three decimals, and it prints milliseconds.
  const bool is_version_1 =
      decimals_of(cells_[time]) == 3 && !(header_ && header_->is_in_microseconds);
  const Bytes size = parse_size(cells_[0]);
  row.sample = {size, parse_time(cells_[time], is_version_1 ? millisecond : microsecond, size),
                line_};
  for (std::size_t index = leading_cells; index < time; ++index) {
    if (!is_reduction(cells_[index])) {
      row.root = parse_count(cells_[index], "the root", -1, most_gpus);
    } else if (lower(cells_[index]) != "none") {
      row.reduction = lower(cells_[index]);
    }
  }
  // The last cell of a killed job may be cut short.
  if (cells_.size() > time + 3 && to_number(cells_[time + 2])) {
    row.algbw = to_rounded(cells_[time + 1]);
    row.busbw = to_rounded(cells_[time + 2]);
  }
  const std::string_view wrong = cell(time + 3);
  const std::string_view wrong_in_place = cell(time + block_size() + 3);
  read_check(wrong, row);
  read_check(wrong_in_place, row);
  if (to_integer(wrong) && !wrong_in_place.empty()) row.checks_in_place = wrong_in_place != "N/A";
  return row;
}

bool has_result_cells(std::string_view text) {
  static const RE2 cells(R"(\d\s+\d+\.\d\d\s+\d+\.\d\d\s+(?:N/A|\d+|\de[-+]\d+)(?:\s|$))");
  return RE2::PartialMatch(text, cells);
}

}  // namespace collsim::readers
