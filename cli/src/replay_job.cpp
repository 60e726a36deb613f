#include "replay_job.hpp"

#include <filesystem>

#include "collsim/core/assignment.hpp"
#include "collsim/core/text.hpp"
#include "collsim/replay/settings.hpp"
#include "collsim/simulator/libraries/planner.hpp"

namespace collsim::cli {

void declare_job(Options& options, JobArguments& given) {
  options.heading("Ranks")
      .value("--backend", "nccl|mpi", given.backend, "NCCL on GPUs, or MPI on host memory (nccl)")
      .value("--nccl", "PATH", given.nccl,
             "The libnccl.so.2 to load, or its folder (PyTorch's, else the system's)")
      .value("--ranks", "N", given.ranks, "Without a launcher: start so many on this machine")
      .value("--launcher", "COMMAND", given.launcher,
             "Start the ranks with this, as in 'srun -N 4'")
      .value("--rendezvous", "HOST:PORT", given.rendezvous,
             "Where rank 0 listens; [::1]:PORT for IPv6")
      .value("--deadline", "TIME", given.deadline, "For any one operation (60s)")
      .value("--start-deadline", "TIME", given.start_deadline, "For the ranks to join (300s)")
      .flag("--graphs", given.graphs, "Launch from CUDA graphs")
      .flag("--share-gpus", given.share_gpus, "For tests: let ranks share GPUs, posing as hosts")
      .flag("--no-check", given.no_check, "Do not check the data");
}

replay::JobOptions job_options_from(const JobArguments& given, const Arguments& arguments) {
  replay::JobOptions options{.launcher = given.launcher,
                             .uses_graphs = given.graphs,
                             .shares_gpus = given.share_gpus,
                             .checks_data = !given.no_check,
                             .rendezvous = given.rendezvous};
  if (!given.backend.empty()) options.backend = replay::backend_names().parse(given.backend);
  if (!given.nccl.empty()) {
    if (options.backend != replay::BackendKind::nccl) {
      throw InputError("--backend mpi loads no NCCL. Drop --nccl");
    }
    options.environment["COLLSIM_NCCL"] = std::filesystem::absolute(given.nccl);
  }
  if (const LibraryOptions asked{.library = arguments.library}; !asked.library.empty()) {
    const std::string_view backend = replay::backend_names().name_of(options.backend);
    if (folded(asked.name()) != backend) {
      throw InputError("--backend {} cannot measure {}. Drop --library, or change --backend",
                       backend, quote(asked.library));
    }
    if (options.backend == replay::BackendKind::nccl) options.release = asked.version();
  }
  if (!given.ranks.empty())
    options.ranks = parse_count(given.ranks, "--ranks", 1, most_trace_ranks);
  if (!given.deadline.empty()) options.deadline = parse_duration(given.deadline);
  if (!given.start_deadline.empty()) options.start_deadline = parse_duration(given.start_deadline);
  if (!arguments.launch.empty()) options.launch = launch_names().parse(arguments.launch);
  if (options.launch == Launch::graph) {
    options.launch.reset();
    options.uses_graphs = true;
  }
  const std::string folder = std::filesystem::path(arguments.output).parent_path();
  if (!folder.empty() && folder != "/dev") options.shared_folder = folder;
  replay::force_choices(
      options, arguments.algorithm, arguments.protocol,
      arguments.channels.empty() ? 0 : parse_count(arguments.channels, "--channels", 1, 1024));
  for (const std::string& assignment : arguments.settings) {
    const auto [key, value] = halves_of(assignment, "--set NCCL_ALGO=Ring");
    if (upper(key).starts_with("NCCL_")) options.environment[upper(key)] = value;
    if (key.starts_with("OMPI_MCA_")) options.environment[std::string(key)] = value;
  }
  return options;
}

}  // namespace collsim::cli
