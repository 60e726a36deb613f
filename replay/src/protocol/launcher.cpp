#include "collsim/replay/protocol/launcher.hpp"

#include <array>
#include <cstdlib>

#include "collsim/core/text.hpp"
#include "collsim/traces/trace.hpp"

namespace collsim::replay {
namespace {

struct LauncherVariables {
  const char* launcher;
  const char* process;
  const char* processes;
  const char* local_process;
  const char* local_processes;
  std::array<const char*, 3> job;
};

/// The innermost first: srun may start torchrun or mpirun's daemons, and their processes inherit
/// its variables. A batch script has Slurm's rank, but no step's count of tasks.
constexpr std::array<LauncherVariables, 4> launchers{{
    {"torchrun",
     "RANK",
     "WORLD_SIZE",
     "LOCAL_RANK",
     "LOCAL_WORLD_SIZE",
     {"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"}},
    {"mpirun",
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     {"PMIX_NAMESPACE", "SLURM_JOB_ID"}},
    {"mpiexec",
     "PMI_RANK",
     "PMI_SIZE",
     "MPI_LOCALRANKID",
     "MPI_LOCALNRANKS",
     {"PMI_JOBID", "SLURM_JOB_ID"}},
    {"srun",
     "SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     "SLURM_LOCALID",
     "SLURM_STEP_TASKS_PER_NODE",
     {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID"}},
}};

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<LaunchedProcess> launched_process() {
  for (const LauncherVariables& names : launchers) {
    const std::string process = variable(names.process);
    const std::string processes = variable(names.processes);
    const std::string local = variable(names.local_process);
    if (process.empty() || processes.empty() || local.empty()) continue;
    const int count = parse_count(processes, names.processes, 1, most_trace_ranks);
    if (count == 1) return std::nullopt;
    std::string job;
    for (const char* name : names.job) {
      if (name != nullptr) job += variable(name) + " ";
    }
    return LaunchedProcess{names.launcher,
                           parse_count(process, names.process, 0, count - 1),
                           count,
                           parse_count(local, names.local_process, 0, count - 1),
                           variable(names.local_processes) == processes,
                           job};
  }
  return std::nullopt;
}

}  // namespace collsim::replay
