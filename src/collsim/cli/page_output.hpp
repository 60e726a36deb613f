#pragma once

#include "collsim/cli/arguments.hpp"

namespace collsim::cli {

/// Refuses, before any work is done, a page that cannot be made or would take another file's place.
void check_page_can_be_written(const Arguments& arguments);

void write_page(const Outcome& outcome, const Arguments& arguments,
                const std::vector<std::string>& words, const Warnings& warnings);

}  // namespace collsim::cli
