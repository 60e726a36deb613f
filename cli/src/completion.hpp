#pragma once

#include "options.hpp"

namespace collsim::cli {

/// Adds `completion SHELL`, whose script offers whatever else `app` declares.
void declare_completion(CLI::App& app, Arguments& given);

}  // namespace collsim::cli
