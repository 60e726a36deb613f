#pragma once

#include "collsim/cli/arguments.hpp"

namespace collsim::cli {

void write_page(const Outcome& outcome, const Arguments& arguments,
                const std::vector<std::string>& words, const Warnings& warnings);

}  // namespace collsim::cli
