#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collsim/core/error.hpp"
#include "collsim/core/files.hpp"
#include "collsim/core/numerals.hpp"
#include "collsim/core/units.hpp"

namespace collsim {

/// The columns that a format needs. Letter case and punctuation do not count in their names.
using Columns = std::span<const std::string_view>;

/// One row of a table, whose cells are found by the name of their column.
struct TableRow {
  int line;
  std::span<const std::string> columns;  ///< folded names
  std::span<const std::string> cells;
  DecimalMark mark;

  /// Empty if the cell or its column is absent.
  std::string_view optional_text(std::string_view column) const;
  std::string_view text(std::string_view column) const;
  int count(std::string_view column, int most) const;
  /// Any finite number.
  double number(std::string_view column) const;
  Bytes size(std::string_view column) const;
  Seconds time(std::string_view column, Seconds unit, Bytes size) const;
};

/// Whether some line is a header with most of `required`.
bool has_header(std::string_view text, Columns required);

/// Visits the rows under each such header. Cells are divided by commas, semicolons, tabs or pipes.
/// Titles, comments and empty rows are passed over. Errors of `visit` get the row's location.
void read_table(const TextFile& file, Columns required, Warnings& warnings,
                const std::function<void(const TableRow&)>& visit);

}  // namespace collsim
