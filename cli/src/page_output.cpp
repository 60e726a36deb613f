#include "collsim/cli/page_output.hpp"

#include <algorithm>
#include <cctype>

#include <boost/algorithm/string/replace.hpp>

#include "collsim/core/files.hpp"
#include "collsim/report/html/page.hpp"

namespace collsim::cli {
namespace {

/// The words as a shell would take them again.
std::string command_line_of(const std::vector<std::string>& words) {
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

void write_page(const Outcome& outcome, const Arguments& arguments,
                const std::vector<std::string>& words, const Warnings& warnings) {
  write_file(arguments.html, to_html(outcome.report, {arguments.name, command_line_of(words),
                                                      COLLSIM_VERSION, warnings, outcome.figures}));
}

}  // namespace collsim::cli
