#pragma once

#include <map>

#include <CLI/CLI.hpp>

#include "collsim/api/commands.hpp"

namespace collsim::cli {

/// The table's row for each of the parser's options.
using OptionRows = std::map<const CLI::Option*, const api::Option*>;

std::string completion_script(std::string_view shell, const CLI::App& app, const OptionRows& rows);

}  // namespace collsim::cli
