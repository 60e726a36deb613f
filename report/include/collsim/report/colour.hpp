#pragma once

#include <span>

#include "collsim/report/report.hpp"

namespace collsim {

enum class Ink : std::uint8_t { bold = 1, red = 31, green = 32, yellow = 33 };

/// Whether to colour a file descriptor's output: it is a terminal, and NO_COLOR is not set.
bool takes_colour(int descriptor);

std::string painted(std::string_view text, Ink ink);

/// A report's text, with its tables' headings in bold, and its verdict and the rows that call for
/// attention in colour.
std::string coloured(std::string_view plain, std::span<const Table> tables);

}  // namespace collsim
