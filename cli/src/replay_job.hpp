#pragma once

#include "collsim/replay/options.hpp"
#include "options.hpp"

namespace collsim::cli {

/// The flags that start ranks on hardware.
struct JobArguments {
  std::string backend, nccl, ranks, launcher, rendezvous, deadline, start_deadline;
  bool graphs = false;
  bool share_gpus = false;
  bool no_check = false;
};

void declare_job(Options& options, JobArguments& given);

/// `--launch`, `--algorithm`, `--protocol`, `--channels` and the library's `--set`s apply too.
replay::JobOptions job_options_from(const JobArguments& given, const Arguments& arguments);

}  // namespace collsim::cli
