#include "collsim/cli/commands.hpp"

namespace collsim::cli {

void declare_replay(CLI::App& /*app*/, Arguments& /*given*/) {}

}  // namespace collsim::cli
