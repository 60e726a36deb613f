#pragma once

#include <optional>
#include <ostream>

#include "collsim/api/commands.hpp"

namespace collsim::cli {

/// The command that the words name, with what its options were given. Nothing if they ask only for
/// help, the version or a completion script, which then goes to `out`.
std::optional<api::Command> parse_command(const std::vector<std::string>& words, std::ostream& out);

}  // namespace collsim::cli
