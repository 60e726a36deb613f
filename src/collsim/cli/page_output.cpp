#include "collsim/cli/page_output.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>

#include <boost/algorithm/string/replace.hpp>

#include "collsim/core/files.hpp"
#include "collsim/core/text.hpp"
#include "collsim/report/html/page.hpp"

namespace collsim::cli {
namespace {

/// Whether two paths lead to one file, or will once it is written.
bool is_same_place(const std::filesystem::path& one, const std::filesystem::path& other) {
  namespace fs = std::filesystem;
  std::error_code absent;
  const auto resolved = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path, absent), absent);
  };
  return fs::equivalent(one, other, absent) ||
         (!resolved(one).empty() && resolved(one) == resolved(other));
}

/// `--html *.log` would otherwise eat the first log, and a trace's folder has unnamed inputs.
bool holds_something_else(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return false;
  if (lower(path.extension().string()).starts_with(".htm")) return false;
  constexpr std::string_view doctype = "<!doctype html";
  std::string start(doctype.size(), '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), std::ssize(start));
  return file.gcount() > 0 && lower(start) != doctype;
}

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

void check_page_can_be_written(const Arguments& arguments) {
  namespace fs = std::filesystem;
  const std::string& page = arguments.html;
  if (page.starts_with('-'))
    throw InputError("--html takes a file, not {}. Write --html report.html", quote(page));
  check_pages_are_built();
  check_can_be_written(page);
  if (std::error_code absent; fs::is_other(page, absent)) return;
  for (const std::string& value : arguments.values) {
    // A file may also be named as in --vary topology=a.json,b.json.
    std::vector<std::string_view> names = split(value, "=,");
    names.emplace_back(value == "-" ? std::string_view("/dev/stdin") : value);
    if (std::ranges::any_of(names,
                            [&](std::string_view name) { return is_same_place(name, page); }))
      throw InputError("{} is one of the inputs or outputs. Give --html another file", page);
  }
  if (holds_something_else(page))
    throw InputError("{} exists, and is no page. Give --html another file, or remove it", page);
}

void write_page(const Outcome& outcome, const Arguments& arguments,
                const std::vector<std::string>& words, const Warnings& warnings) {
  write_file(arguments.html, to_html(outcome.report, {arguments.name, command_line_of(words),
                                                      COLLSIM_VERSION, warnings, outcome.figures}));
}

}  // namespace collsim::cli
