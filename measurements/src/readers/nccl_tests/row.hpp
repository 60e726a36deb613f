#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "readers/nccl_tests/job.hpp"

namespace collsim::readers {

/// What the line of column names says. A log may have none.
struct ColumnHeader {
  bool has_root = false;
  bool is_in_microseconds = false;
};

/// The cells of a row, from its size on. Debug messages can spread them over several lines.
class RowCells {
 public:
  /// Nothing unless the text has a size, a count and a data type, after any prefix.
  static std::optional<RowCells> start(std::string_view text, int line,
                                       std::optional<ColumnHeader> header);

  /// Takes the text as more cells, if the row lacks some and the text holds nothing else.
  bool extend(std::string_view text);

  /// Drops a message that broke into the row, with the cell that it is glued to.
  void drop_message();

  int line() const { return line_; }

  /// How many cells of its two blocks it has.
  std::size_t width() const;

  /// Nothing if the row ends before its time is known to be whole.
  std::optional<ResultRow> parse() const;

 private:
  std::vector<std::string> untagged_words(std::string_view text) const;
  std::size_t time_index() const;
  std::size_t block_size() const;

  int line_ = 0;
  std::optional<ColumnHeader> header_;
  std::string tag_;  ///< that a launcher put before the line
  std::vector<std::string> cells_;
};

/// Whether the text has bandwidths as a row does, though it may lack a row's start.
bool has_result_cells(std::string_view text);

}  // namespace collsim::readers
