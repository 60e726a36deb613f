#include "collsim/core/text_table.hpp"

#include <algorithm>
#include <cctype>

#include <boost/tokenizer.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include "collsim/core/names.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

using Cells = std::vector<std::string>;

constexpr std::size_t most_columns = 256;

struct Header {
  char delimiter;
  Cells columns;
};

struct NumberedCells {
  int line;
  Cells cells;
};

Cells cells_of(std::string_view line, char delimiter) {
  static const RE2 padding(R"(^[\s\x{A0}\x{FEFF}*`]+|[\s\x{A0}*`]+$)");
  if (delimiter == '|') line = trim(line);
  if (delimiter == '|' && line.starts_with('|')) line.remove_prefix(1);
  using Separator = boost::escaped_list_separator<char>;
  Cells cells;
  for (std::string cell : boost::tokenizer<Separator, std::string_view::const_iterator>(
           line, Separator("", std::string(1, delimiter), "\""))) {
    RE2::GlobalReplace(&cell, padding, "");
    cells.push_back(std::move(cell));
  }
  return cells;
}

std::string column_name(std::string heading) {
  // Hugging Face's viewer puts each column's type and range after its name.
  static const RE2 viewer_summary(R"(\s+(?:int64|float64|(?:large_)?string).*)");
  static const RE2 micro(R"([\x{B5}\x{3BC}])");
  RE2::Replace(&heading, viewer_summary, "");
  RE2::Replace(&heading, micro, "u");
  return folded(heading);
}

std::optional<Header> to_header(std::string_view line, Columns required) {
  const auto is_enough = [&](auto&& has) {
    return 2 * std::ranges::count_if(required, has, folded) > std::ssize(required);
  };
  const std::string letters = folded(line);
  if (!is_enough([&](const std::string& name) { return contains(letters, name); })) return {};
  for (const char delimiter : {'\t', ';', '|', ','}) {
    Cells columns = cells_of(line, delimiter);
    if (columns.size() > most_columns) continue;
    std::ranges::transform(columns, columns.begin(), column_name);
    if (is_enough([&](const std::string& name) { return std::ranges::count(columns, name) > 0; })) {
      return Header{delimiter, std::move(columns)};
    }
  }
  return {};
}

void check_columns(const Header& header, Columns required) {
  for (const std::string_view name : required) {
    const auto found = std::ranges::count(header.columns, folded(name));
    if (found > 1) throw InputError("the column {} appears twice. Keep one", name);
    if (found == 0) {
      throw InputError("the column {} is missing. The table needs {}", name,
                       fmt::join(required, ", "));
    }
  }
}

bool is_comment(std::string_view line) {
  static const RE2 comment_or_rule(R"(^\s*"?(?:#|//)|^[-=+:|\s]*$)");
  return RE2::PartialMatch(line, comment_or_rule);
}

bool starts_with_digit(std::string_view text) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text.front())) != 0;
}

std::ptrdiff_t filled(const Cells& cells) {
  return std::ssize(cells) - std::ranges::count(cells, "");
}

/// A row with the wrong delimiter counts too, so that it is refused and not passed over.
bool is_data(std::string_view line, const Cells& cells) {
  constexpr int fewest_cells = 3;
  if (filled(cells) >= fewest_cells && std::ranges::any_of(cells, starts_with_digit)) return true;
  return std::ranges::count_if(split(line, " \t,;|"), [](std::string_view word) {
           return to_number(word).has_value();
         }) >= fewest_cells;
}

/// Cells that prove the mark decide. Without any, the delimiter suggests one.
DecimalMark decimal_mark_of(const Header& header, const std::vector<NumberedCells>& rows) {
  using enum DecimalMark;
  const bool expects_comma = header.delimiter == ';';
  bool has_unexpected_mark = false;
  bool has_point = false;
  bool has_comma = false;
  for (const NumberedCells& row : rows) {
    for (const std::string& cell : row.cells) {
      const DecimalMark shown = decimal_mark_shown_by(cell);
      has_unexpected_mark = has_unexpected_mark ||
                            (starts_with_digit(cell) && contains(cell, expects_comma ? "." : ","));
      has_point = has_point || shown == point;
      has_comma = has_comma || shown == comma;
    }
  }
  if (has_point != has_comma) return has_point ? point : comma;
  if (has_point || (has_unexpected_mark && header.delimiter != ',')) return unknown;
  return expects_comma ? comma : point;
}

void visit_rows(const TextFile& file, const Header& header, const std::vector<NumberedCells>& rows,
                const std::function<void(const TableRow&)>& visit) {
  const DecimalMark mark = decimal_mark_of(header, rows);
  for (const NumberedCells& row : rows) {
    located({file.name, row.line}, [&] {
      if (row.cells.size() > header.columns.size()) {
        throw InputError(
            "the row has {} cells, but the header has {}. Put quotes around a cell "
            "that holds the delimiter",
            row.cells.size(), header.columns.size());
      }
      visit({row.line, header.columns, row.cells, mark});
    });
  }
}

}  // namespace

std::string_view TableRow::optional_text(std::string_view column) const {
  const std::size_t index = std::ranges::find(columns, folded(column)) - columns.begin();
  return index < cells.size() ? std::string_view(cells[index]) : "";
}

std::string_view TableRow::text(std::string_view column) const {
  const std::string_view cell = optional_text(column);
  if (cell.empty()) throw InputError("the row has no {}. Fill it in, or remove the row", column);
  return cell;
}

int TableRow::count(std::string_view column, int most) const {
  return parse_count(plain_numeral(text(column), mark, true), column, 1, most);
}

double TableRow::number(std::string_view column) const {
  if (const auto value = to_number(plain_numeral(text(column), mark, false))) return *value;
  throw InputError("the {} is {}. Write a number", column, quote(text(column)));
}

Bytes TableRow::size(std::string_view column) const {
  return parse_size(plain_numeral(text(column), mark, true));
}

Seconds TableRow::time(std::string_view column, Seconds unit, Bytes size) const {
  return parse_time(plain_numeral(text(column), mark, false), unit, size);
}

bool has_header(std::string_view text, Columns required) {
  return std::ranges::any_of(
      lines_of(text), [&](std::string_view line) { return to_header(line, required).has_value(); });
}

void read_table(const TextFile& file, Columns required, Warnings& warnings,
                const std::function<void(const TableRow&)>& visit) {
  std::optional<Header> header;
  std::vector<NumberedCells> rows;
  Location where{file.name};
  for (const std::string_view line : lines_of(file.text)) {
    ++where.line;
    // A header may stand behind a comment sign, as NumPy writes it.
    if (auto next = to_header(line, required)) {
      const auto is_named = [&](std::string_view name) {
        return std::ranges::count(next->columns, folded(name)) > 0;
      };
      if (is_comment(line) && !std::ranges::all_of(required, is_named)) continue;
      if (header) visit_rows(file, *header, std::exchange(rows, {}), visit);
      located(where, [&] { check_columns(*next, required); });
      header = std::move(next);
    } else if (header && !is_comment(line)) {
      Cells cells = cells_of(line, header->delimiter);
      if (is_data(line, cells)) {
        while (!cells.empty() && cells.back().empty()) cells.pop_back();
        rows.push_back({where.line, std::move(cells)});
      } else if (filled(cells) > 1) {
        warnings.push_back(where.prefix(fmt::format("{} is not a row; left out", quote(line))));
      }
    }
  }
  if (header) visit_rows(file, *header, rows, visit);
}

}  // namespace collsim
