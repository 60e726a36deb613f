#include <algorithm>
#include <cctype>

#include <boost/algorithm/string/replace.hpp>

#include "collsim/core/files.hpp"
#include "collsim/report/render.hpp"
#include "html/page.hpp"

namespace collsim {
namespace {

/// The words as a shell would take them again.
std::string command_line_of(std::span<const std::string> words) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_./=,:@%+").find(c) != std::string_view::npos;
  };
  std::string line = "collsim";
  for (const std::string& word : words) {
    line += !word.empty() && std::ranges::all_of(word, is_plain)
                ? " " + word
                : " '" + boost::replace_all_copy(word, "'", "'\\''") + "'";
  }
  return line;
}

}  // namespace

void write_page(const std::string& path, const Outcome& outcome, const std::string& command,
                std::span<const std::string> words, const Warnings& warnings) {
  if (path.empty() || outcome.report.tables.empty()) return;
  Report plain = outcome.report;
  plain.text = to_terminal(plain.text, /*in_colour=*/false);
  write_file(path, to_html(plain, {command, command_line_of(words), std::string(api::version()),
                                   warnings, outcome.figures}));
}

}  // namespace collsim
