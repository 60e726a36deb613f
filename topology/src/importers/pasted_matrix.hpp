#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace collsim::importers {

struct PastedLine {
  std::vector<std::string> words;  ///< in capitals
  int number = 0;                  ///< of the line that it starts on
};

/// The words of each line, without a terminal's colours, a launcher's tags or a page's markup.
std::vector<PastedLine> pasted_lines(std::string_view text);

/// Repairs what pasting does to a matrix of paths: cells that ran together are parted, a row that
/// wrapped is joined, and rows that share a line are split.
std::vector<PastedLine> mend_matrix_rows(const std::vector<PastedLine>& lines);

}  // namespace collsim::importers
