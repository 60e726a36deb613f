#include "collsim/cli/commands.hpp"
#include "collsim/cli/inputs.hpp"
#include "collsim/cli/outputs.hpp"
#include "collsim/cli/replay_job.hpp"
#include "collsim/cli/result_file.hpp"
#include "collsim/cli/trace_inputs.hpp"
#include "collsim/core/text.hpp"
#include "collsim/replay/job.hpp"
#include "collsim/replay/protocol/launcher.hpp"
#include "collsim/replay/settings.hpp"
#include "collsim/report/replay_report.hpp"

namespace collsim::cli {
namespace {

struct ReplayArguments {
  JobArguments job;
  std::string repetitions, warmups, iterations, memory;
  bool back_to_back = false;
  bool dry_run = false;
};

/// All that can be read and refused before any rank starts.
struct ReplayRequest {
  std::optional<Setup> setup;
  std::optional<Profile> profile;
  std::optional<replay::Plan> plan;
  replay::Probe probe;
  std::vector<Bytes> sizes;
};

void check_replay_flags(const ReplayArguments& given, const Arguments& arguments) {
  check_flags_suit_workload(arguments);
  const bool is_trace = !arguments.traces.empty();
  if (given.back_to_back && !is_trace) {
    throw InputError("a sweep always runs back to back. Drop --back-to-back, or give --trace");
  }
  if (!given.iterations.empty() && is_trace) {
    throw InputError("--iterations is for a sweep. Use --repetitions for a trace");
  }
  if (!arguments.pair_sizes.empty() || !arguments.split.empty()) {
    throw InputError("a replay takes uneven sizes and groups from a trace. Give --trace");
  }
  if (!given.memory.empty() && !given.dry_run) {
    throw InputError("--memory is for --dry-run: real ranks report their own. Drop it");
  }
  if (arguments.output.empty() && !given.dry_run) {
    throw InputError("-o is required, or --dry-run. Add --help to see the usage");
  }
}

ReplayRequest replay_request_from(const ReplayArguments& given, const Arguments& arguments,
                                  const replay::JobOptions& options, Warnings& warnings) {
  check_outputs(arguments);
  ReplayRequest request;
  if (!arguments.topology.empty() || arguments.local) {
    request.setup = setup_from(arguments, warnings);
    request.profile = profile_from(arguments, request.setup->topology, warnings);
  } else if (!arguments.profile.empty()) {
    throw InputError("a prediction needs the hardware too. Give --topology or --local");
  }
  replay::Probe& probe = request.probe;
  const auto read = [](int& count, const std::string& text, std::string_view flag) {
    if (!text.empty()) count = parse_count(text, flag, 1, 100'000);
  };
  read(probe.repetitions, given.repetitions, "--repetitions");
  read(probe.warmups, given.warmups, "--warmups");
  read(probe.iterations, given.iterations, "--iterations");
  if (!arguments.traces.empty()) {
    request.plan = replay::plan_trace(changed_trace_from(arguments, warnings), options.backend,
                                      given.back_to_back);
    replay::check_forced_choices(options, *request.plan);
    return request;
  }
  probe.collective = collective_names().parse(arguments.collective);
  replay::check_forced_choices(options, probe.collective);
  if (!arguments.data_type.empty()) probe.data_type = data_type_names().parse(arguments.data_type);
  for (const Call& call : calls_from(arguments, {})) {
    request.sizes.push_back(call.size);
    probe.root = call.root;
  }
  return request;
}

Outcome rehearse_replay(const ReplayArguments& given, const ReplayRequest& request,
                        const replay::JobOptions& options) {
  const auto launched = replay::launched_process();
  const int ranks = launched && options.ranks == 0 ? launched->processes : options.ranks;
  replay::DryRun run;
  if (request.plan) {
    if (options.ranks > 0) {
      replay::check_plan_fits(*request.plan, ranks, options.launch == Launch::serial);
    }
    run.add(*request.plan);
  } else if (ranks == 0) {
    throw InputError("a sweep's buffers depend on the size of the job. Give --ranks");
  }
  for (const replay::Probe& probe : replay::sweep_of(request.probe, request.sizes, ranks)) {
    run.add(replay::plan_probe(probe, ranks, options.backend));
  }
  run.check_memory(options.backend,
                   given.memory.empty() ? std::nullopt : std::optional(parse_size(given.memory)));
  return {report_dry_run(run)};
}

replay::ReplayResult measure_and_save(const ReplayRequest& request, replay::JobOptions options,
                                      const std::string& path, Warnings& warnings) {
  const replay::Probe& probe = request.probe;
  if (request.plan) {
    options.overlaps_communicators = request.plan->overlaps_communicators;
    if (options.ranks == 0) options.ranks = request.plan->trace->ranks;
  }
  ResultFile file(path, warnings);
  const replay::Checkpoint checkpoint = file.checkpoint();
  replay::Job job(options, warnings);
  replay::ReplayResult result =
      request.plan
          ? job.replay(*request.plan, {probe.repetitions, probe.warmups}, checkpoint)
          : job.measure(replay::sweep_of(probe, request.sizes, job.shape().ranks), checkpoint);
  file.finish(result);
  job.close(warnings);
  return result;
}

Outcome run_replay(const ReplayArguments& given, const Arguments& arguments, Warnings& warnings) {
  check_replay_flags(given, arguments);
  const replay::JobOptions options = job_options_from(given.job, arguments);
  if (given.dry_run) {
    return rehearse_replay(given, replay_request_from(given, arguments, options, warnings),
                           options);
  }
  replay::serve_unless_first_rank(options);
  ReplayRequest request;
  try {
    request = replay_request_from(given, arguments, options, warnings);
  } catch (const InputError&) {
    replay::dismiss_ranks(options);
    throw;
  }
  const replay::ReplayResult result =
      measure_and_save(request, options, arguments.output, warnings);
  std::optional<ReplayPrediction> prediction;
  try {
    if (request.setup) {
      prediction = predict_replay(result, *request.setup, *request.profile, warnings);
    }
  } catch (const InputError& error) {
    warnings.push_back(fmt::format("there is no prediction: {}", error.what()));
  }
  return {report_replay(result, prediction, arguments.output), result.wrong() == 0};
}

}  // namespace

void declare_replay(CLI::App& app, Arguments& given) {
  const auto own = std::make_shared<ReplayArguments>();
  Options options(
      app, given,
      [own](const Arguments& arguments, Warnings& warnings) {
        return run_replay(*own, arguments, warnings);
      },
      "replay", "Run a trace or a sweep of sizes on real ranks, and time it",
      "replay --collective all_reduce -b 8 -e 1G -f 2 --backend nccl -o measured.json");
  options.value("-o,--output", "FILE", given.output, "The result to write")
      .writes(FileKind::replay_result)
      .checks_outputs_itself()
      .list("--trace", "PATH", given.traces, "Replay a trace, from its files or folders", true)
      .trace_format()
      .flag("--back-to-back", own->back_to_back, "Leave out the trace's compute")
      .calls()
      .value("--repetitions", "N", own->repetitions, "Timed runs, of which the median counts (5)")
      .value("--warmups", "N", own->warmups, "Runs before those (2)")
      .value("--iterations", "N", own->iterations, "Calls in each run of a sweep (50 ms' worth)")
      .flag("--dry-run", own->dry_run, "Only check matching, ordering and memory")
      .value("--memory", "S", own->memory, "With --dry-run: what each rank has")
      .tables()
      .what_if();
  declare_job(options, own->job);
  options.system();
}

}  // namespace collsim::cli
