#pragma once

#include <span>

#include "collsim/report/report.hpp"

namespace collsim {

/// What a page tells beside its report.
struct PageContext {
  std::string command;  ///< such as "topology show". It picks the charts
  std::string line;     ///< that made the page
  std::string version;
  std::span<const std::string> warnings;
  /// Tables for the charts. One with the key of a table of the report takes its place.
  std::span<const Table> figures;
};

/// One HTML file that loads nothing. Its scripts draw the report's fields and tables.
std::string to_html(const Report& report, const PageContext& context);

}  // namespace collsim
