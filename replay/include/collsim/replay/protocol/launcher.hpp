#pragma once

#include <optional>
#include <string>

namespace collsim::replay {

/// Where a launcher has put this process.
struct LaunchedProcess {
  std::string launcher;  ///< "torchrun", "mpirun", "mpiexec" or "srun"
  int process = 0;
  int processes = 1;
  int local_process = 0;  ///< among those on its node
  bool has_one_node = false;
  std::string job;  ///< the same in all of the job's processes
};

/// Read from the launcher's environment variables. Nothing if this process was started alone, or
/// as the only one.
std::optional<LaunchedProcess> launched_process();

/// An environment variable, or an empty string.
std::string variable(const char* name);

}  // namespace collsim::replay
