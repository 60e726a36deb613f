#include "collsim/cli/commands.hpp"

namespace collsim::cli {

void declare_capture(CLI::App& /*app*/, Arguments& /*given*/) {}

}  // namespace collsim::cli
