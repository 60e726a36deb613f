#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace collsim {

/// The empty alternative is JSON's null.
using Cell = std::variant<std::monostate, bool, std::int64_t, double, std::string>;

/// How a number reads in a terminal.
enum class Style : std::uint8_t { plain, size, figure, percent, signed_percent };

struct Column {
  std::string_view key;      ///< in JSON and CSV
  std::string_view heading;  ///< in a terminal; without one the column is not shown there
  Style style = Style::plain;
};

struct Table {
  std::string_view key;
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
};

struct Field {
  std::string_view key;
  Cell value;
};

/// A command's answer, for people and for programs.
struct Report {
  std::string text;
  std::vector<Field> fields;
  std::vector<Table> tables;  ///< CSV holds the first
};

std::string to_json(const Report& report);
std::string to_csv(const Table& table);

/// Aligned columns, for the rows from `first` on.
std::string to_text(const Table& table, std::size_t first = 0);

/// A paragraph in lines that fit a terminal.
std::string wrap(std::string_view text, std::size_t indent);

std::string format_figure(double value);
std::string format_percent(double fraction);

}  // namespace collsim
