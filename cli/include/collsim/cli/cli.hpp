#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace collsim::cli {

/// Runs one command line, given without the program's name, and returns its exit status.
int run(const std::vector<std::string>& words, std::ostream& out, std::ostream& err);

}  // namespace collsim::cli
