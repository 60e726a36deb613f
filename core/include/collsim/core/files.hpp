#pragma once

#include <string>
#include <string_view>

#include "collsim/core/units.hpp"

namespace collsim {

/// A user's text, with the name that messages call it by.
struct TextFile {
  std::string name;
  std::string text;
};

inline constexpr Bytes largest_text_file = 256 * MiB;

/// Reads UTF-8 text. The path "-" is standard input.
TextFile read_text_file(const std::string& path);

/// For refusing a bad path before long work, and not after it.
void check_can_be_written(const std::string& path);

/// Replaces the file in one step: a failure leaves what was there.
void write_file(const std::string& path, std::string_view text);

void drop_byte_order_mark(std::string& text);

}  // namespace collsim
