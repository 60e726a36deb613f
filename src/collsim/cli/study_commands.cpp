#include "collsim/cli/commands.hpp"

namespace collsim::cli {

Outcome sensitivity(const Arguments& /*arguments*/, Warnings& /*warnings*/) {
  throw InputError("--sensitivity is not available yet. Drop it");
}

void declare_studies(CLI::App& /*app*/, Arguments& /*given*/) {}

}  // namespace collsim::cli
