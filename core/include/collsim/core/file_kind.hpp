#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace collsim {

/// The kinds of file that collsim writes.
enum class FileKind : std::uint8_t {
  topology,
  drawing,
  profile,
  tuner_file,
  trace,
  timeline,
  chakra,
  chakra_groups,
  replay_result,
  capture,
  journal,
  page,
};

/// What a file is, from its start. Nothing for another program's, even one in the same format.
std::optional<FileKind> file_kind_of(std::string_view head);

/// For messages, such as "profile".
std::string_view name_of(FileKind kind);

}  // namespace collsim
