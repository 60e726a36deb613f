#include <algorithm>
#include <filesystem>

#include <unistd.h>

#include "collsim/calibration/live.hpp"
#include "collsim/core/text.hpp"
#include "collsim/replay/job.hpp"
#include "collsim/report/batch_report.hpp"
#include "collsim/report/html/figures.hpp"
#include "collsim/report/reports.hpp"
#include "commands.hpp"
#include "inputs.hpp"
#include "outputs.hpp"
#include "replay_job.hpp"
#include "result_file.hpp"
#include "trace_inputs.hpp"

namespace collsim::cli {
namespace {

struct LiveArguments {
  bool live = false;
  std::string budget, measurements;
  JobArguments job;
};

void check_live_flags(const LiveArguments& given, const Arguments& arguments) {
  if (given.live && !(arguments.files.empty() && arguments.format.empty())) {
    throw InputError("--live measures for itself. Drop it, or the files");
  }
  if (given.live && !(arguments.split.empty() && arguments.neighbours.empty())) {
    throw InputError("--live runs one group at a time. Drop --split and --neighbour");
  }
  if (given.live) return;
  if (arguments.files.empty()) {
    throw InputError("FILE is required, or --live. Add --help to see the usage");
  }
  const JobArguments& job = given.job;
  if (job.graphs || job.share_gpus || job.no_check ||
      !(given.budget + given.measurements + job.backend + job.nccl + job.ranks + job.launcher +
        job.rendezvous + job.deadline + job.start_deadline)
           .empty()) {
    throw InputError("--budget, --measurements and the ranks' flags go with --live. Add it");
  }
}

/// Hosts without GPUs run MPI. Every rank has to reach the same answer by itself.
std::string backend_for(const Arguments& arguments) {
  if (!arguments.library.empty()) return std::string(LibraryOptions{arguments.library}.name());
  Warnings told_by_rank_0;
  const Topology topology = topology_from(arguments, told_by_rank_0);
  const auto& devices = topology.node_types.front().devices;
  return std::ranges::count(devices, core_model, &Device::model) > 0 ? "mpi" : "nccl";
}

struct LiveRequest {
  Setup setup;
  Profile base;
  Seconds budget{60};
};

LiveRequest live_request_from(const LiveArguments& given, const Arguments& arguments,
                              Warnings& warnings) {
  check_outputs(arguments);
  LiveRequest request{setup_from(arguments, warnings)};
  request.base = profile_from(arguments, request.setup.topology, warnings);
  if (!given.budget.empty()) request.budget = parse_duration(given.budget);
  if (request.budget < Seconds(1)) throw InputError("--budget is too short. Give 1s or more");
  return request;
}

Outcome calibrate_on_ranks(LiveArguments given, Arguments arguments, Warnings& warnings) {
  arguments.local = arguments.local || arguments.topology.empty();
  if (given.job.backend.empty()) given.job.backend = backend_for(arguments);
  const replay::JobOptions options = job_options_from(given.job, arguments);
  replay::serve_unless_first_rank(options);
  LiveRequest request;
  try {
    request = live_request_from(given, arguments, warnings);
  } catch (const InputError&) {
    replay::dismiss_ranks(options);
    throw;
  }
  // A launcher may kill this process as soon as the job fails, so each probe is kept at once.
  std::string kept = given.measurements;
  if (kept.empty()) {
    const bool is_device = arguments.output.starts_with("/dev/");
    kept = fmt::format("{}.probes-{}.json", is_device ? "collsim" : arguments.output, getpid());
  }
  ResultFile file(kept, warnings, "probe");
  replay::Job job(options, warnings);
  const auto measure = [&](const replay::Probe& probe) { return job.measure({&probe, 1}); };
  LiveCalibration live;
  try {
    live = calibrate_live({job.shape(), measure, file.checkpoint()}, request.setup, request.base,
                          request.budget, warnings);
  } catch (const InputError&) {
    job.close(warnings);
    throw;
  }
  file.finish(live.measured);
  write_file(arguments.output, write_profile(live.calibration->profile));
  if (given.measurements.empty()) std::filesystem::remove(kept);
  job.close(warnings);
  return {report_calibration(*live.calibration, arguments.output), live.measured.wrong() == 0};
}

}  // namespace

Outcome calibrate(const Arguments& arguments, Warnings& warnings) {
  check_outputs(arguments);
  const Setup setup = setup_from(arguments, warnings);
  const Batch batch = batch_from(arguments, setup, FailedRuns::left_out, warnings);
  require_rows(batch, arguments, warnings);
  const Profile base = profile_from(arguments, setup.topology, warnings);
  const Calibration calibration = calibrate(batch.series, base, warnings);
  write_file(arguments.output, write_profile(calibration.profile));
  Outcome outcome{with_notices(batch, "Failed runs are left out of the fit",
                               report_calibration(calibration, arguments.output))};
  if (!arguments.html.empty())
    outcome.figures = fit_figures(batch.series, base, calibration.profile);
  return outcome;
}

void declare_calibrate(CLI::App& app, Arguments& given) {
  const auto own = std::make_shared<LiveArguments>();
  Options options(
      app, given,
      [own](const Arguments& arguments, Warnings& warnings) {
        check_live_flags(*own, arguments);
        return own->live ? calibrate_on_ranks(*own, arguments, warnings)
                         : calibrate(arguments, warnings);
      },
      "calibrate", "Fit a profile's physical parameters to benchmarks, a trace or a live cluster",
      "calibrate *.log --topology dgx-a100 -o site.json");
  options.value("-o,--output", "PROFILE", given.output, "The profile to write")
      .writes(FileKind::profile)
      .checks_outputs_itself()
      .required()
      .list("FILE", "", given.files, "Measurements, such as nccl-tests logs; - is standard input",
            true)
      .value("--format", "NAME", given.format, "Their format, where the content leaves it open")
      .value("--collective", "C", given.collective,
             "The collective, for files that state none; or the only one to probe")
      .tables()
      .heading("Live")
      .flag("--live", own->live, "In place of files: run probes on this machine, or a job's ranks")
      .value("--budget", "TIME", own->budget, "For probing and fitting (60s)")
      .value("--measurements", "FILE", own->measurements, "Keep the probes, as a replay's result")
      .writes(FileKind::replay_result);
  declare_job(options, own->job);
  options.system();
}

}  // namespace collsim::cli
