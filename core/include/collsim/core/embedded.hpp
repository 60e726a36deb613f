#pragma once

#include <span>
#include <string_view>

namespace collsim {

/// A data file that the build compiled into the program (see cmake/embed.cmake).
struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

std::span<const EmbeddedFile> embedded_catalogue();
std::span<const EmbeddedFile> embedded_presets();
std::span<const EmbeddedFile> embedded_profiles();

}  // namespace collsim
