#include "collsim/report/colour.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include <fmt/core.h>
#include <unistd.h>

#include "collsim/core/text.hpp"

namespace collsim {
namespace {

using InkRule = std::pair<std::string_view, Ink>;

constexpr std::array verdict_inks{
    InkRule{"Healthy:", Ink::green}, InkRule{"Not healthy:", Ink::red},
    InkRule{"Too little evidence:", Ink::yellow}, InkRule{"Wrong data:", Ink::red}};
/// For rows that say "yes" in a last column with this heading.
constexpr std::array row_inks{InkRule{"  regressed", Ink::red}, InkRule{"  change", Ink::green},
                              InkRule{"  picked", Ink::green}};

/// Whether a line has two cells or more, and each is a heading of one of the tables.
bool is_heading_line(std::string_view line, std::span<const Table> tables) {
  if (!line.starts_with("  ")) return false;
  int cells = 0;
  for (; !(line = trim(line)).empty(); ++cells) {
    const std::string_view cell = line.substr(0, line.find("  "));
    const auto has_it = [&](const Table& table) {
      return std::ranges::count(table.columns, cell, &Column::heading) > 0;
    };
    if (std::ranges::none_of(tables, has_it)) return false;
    line.remove_prefix(cell.size());
  }
  return cells > 1;
}

}  // namespace

bool takes_colour(int descriptor) {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value != nullptr ? value : "");
  };
  return isatty(descriptor) == 1 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

std::string painted(std::string_view text, Ink ink) {
  return fmt::format("\033[{}m{}\033[0m", static_cast<int>(ink), text);
}

std::string coloured(std::string_view plain, std::span<const Table> tables) {
  std::string text;
  std::string_view headings;
  for (const std::string_view line : lines_of(plain)) {
    std::optional<Ink> ink;
    if (is_heading_line(line, tables)) {
      headings = line;
      ink = Ink::bold;
    }
    for (const auto& [start, verdict_ink] : verdict_inks) {
      if (line.starts_with(start)) ink = verdict_ink;
    }
    for (const auto& [last_heading, row_ink] : row_inks) {
      if (headings.ends_with(last_heading) && line.ends_with(" yes")) ink = row_ink;
    }
    text += (ink ? painted(line, *ink) : std::string(line)) + '\n';
  }
  return text;
}

}  // namespace collsim
