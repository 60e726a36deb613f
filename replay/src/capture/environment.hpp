#pragma once

#include <filesystem>
#include <map>

#include "collsim/core/process.hpp"
#include "collsim/replay/capture.hpp"

namespace collsim::capture {

/// What makes a job load the plugins. A plugin that is asked for and missing is refused.
Variables plugin_variables(const CaptureRequest& request, Warnings& warnings);

/// Open MPI gives ranks on other hosts only the variables that it is told to. Returns those that
/// tell it, and extends any such list in `command`. Slurm, Hydra and torchrun pass on all.
Variables forwarding_of(const Variables& variables, std::vector<std::string>& command);

}  // namespace collsim::capture
