#include <exception>

#include "collsim/core/text.hpp"
#include "collsim/replay/job.hpp"
#include "collsim/replay/protocol/launcher.hpp"
#include "collsim/replay/settings.hpp"
#include "collsim/report/partial_replay_report.hpp"
#include "collsim/report/replay_report.hpp"
#include "commands.hpp"
#include "inputs.hpp"
#include "outputs.hpp"
#include "partial_replay_input.hpp"
#include "replay_job.hpp"
#include "result_file.hpp"
#include "trace_inputs.hpp"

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
  std::shared_ptr<const Trace> trace;
  /// Of the whole trace, unless the job is known to be smaller or the plan was refused.
  std::optional<replay::Plan> plan;
  /// Holds only if the job turns out to have a rank for each of the trace's.
  std::exception_ptr refusal;
  int ranks = 0;  ///< of a trace's job; 0 until its launcher has started it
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
    throw InputError("a replay takes uneven sizes and groups only from a trace. Drop {}{}",
                     arguments.split.empty() ? "--pair-sizes" : "--split",
                     is_trace ? "" : ", and give --trace");
  }
  if (!given.memory.empty() && !given.dry_run) {
    throw InputError("--memory is for --dry-run: real ranks report their own. Drop it");
  }
  if (arguments.output.empty() && !given.dry_run) {
    throw InputError("-o is required, or --dry-run. Add --help to see the usage");
  }
}

Trace without_compute(Trace trace) {
  for (Program& program : trace.programs) {
    program.start = {};
    for (Operation& operation : program.operations) {
      if (operation.kind == OperationKind::compute) operation.duration = Seconds();
    }
  }
  return trace;
}

void add_trace(Trace trace, const ReplayArguments& given, const replay::JobOptions& options,
               ReplayRequest& request) {
  request.ranks = options.ranks;
  if (const auto launched = replay::launched_process(); launched && options.launcher.empty()) {
    request.ranks = options.launch == Launch::serial ? 0 : launched->processes;
  } else if (request.ranks == 0 && options.launcher.empty()) {
    request.ranks = given.dry_run ? trace.ranks : ranks_to_start(trace, options);
  }
  if (given.dry_run && options.ranks > 0) request.ranks = options.ranks;
  request.trace =
      std::make_shared<const Trace>(given.back_to_back ? without_compute(trace) : trace);
  if (request.ranks > 0 && request.ranks < trace.ranks) return;
  try {
    request.plan = replay::plan_trace(std::move(trace), options.backend, given.back_to_back);
  } catch (const InputError&) {
    if (request.ranks > 0 || given.dry_run) throw;
    request.refusal = std::current_exception();
  }
  if (request.plan) replay::check_forced_choices(options, *request.plan);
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
    add_trace(changed_trace_from(arguments, warnings), given, options, request);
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

Outcome rehearse_replay(const ReplayArguments& given, const Arguments& arguments,
                        const replay::JobOptions& options, Warnings& warnings) {
  const ReplayRequest request = replay_request_from(given, arguments, options, warnings);
  const auto launched = replay::launched_process();
  const int ranks = launched && options.ranks == 0 ? launched->processes : options.ranks;
  replay::DryRun run;
  if (request.plan) {
    if (options.ranks > 0) {
      replay::check_plan_fits(*request.plan, ranks, options.launch == Launch::serial);
    }
    run.add(*request.plan);
  } else if (request.trace) {
    const PartialReplay partial = partial_replay_from(
        arguments, *request.trace,
        planned_job(arguments, *request.trace, request.ranks, options.backend), warnings);
    run.add(replay::plan_trace(partial.sample(), options.backend, /*is_back_to_back=*/true));
  } else if (ranks == 0) {
    throw InputError("a sweep's buffers depend on the size of the job. Give --ranks");
  }
  for (const replay::Probe& probe : replay::sweep_of(request.probe, request.sizes, ranks)) {
    run.add(replay::plan_probe(probe, ranks, options.backend));
  }
  run.check_memory(options.backend,
                   given.memory.empty() ? std::nullopt : std::optional(parse_size(given.memory)));
  Report report = report_dry_run(run);
  if (request.trace && !request.plan) {
    report.text.insert(
        0, fmt::format("The trace has {} ranks, so {} would measure the calls that fit and some "
                       "probes, and the rest would be predicted.\n",
                       request.trace->ranks, request.ranks));
  }
  return {report};
}

/// What the small job measured is stored as points alone, since its trace is no step of the user's.
Outcome replay_in_part(const ReplayRequest& request, const Arguments& arguments, replay::Job& job,
                       std::optional<ResultFile>& file, Warnings& warnings) {
  const auto as_points = [](replay::ReplayResult result) {
    result.trace.reset();
    result.step.reset();
    result.is_back_to_back = false;
    return result;
  };
  std::optional<PartialReplay> partial;
  try {
    partial = partial_replay_from(arguments, *request.trace, job.shape(), warnings);
  } catch (const InputError&) {
    job.close(warnings);
    throw;
  }
  const replay::Checkpoint save = file->checkpoint();
  const replay::ReplayResult result = job.replay(
      replay::plan_trace(partial->sample(), job.shape().backend, /*is_back_to_back=*/true),
      {request.probe.repetitions, request.probe.warmups}, [&](const replay::ReplayResult& so_far) {
        if (save) save(as_points(so_far));
      });
  const replay::ReplayResult points = as_points(result);
  file->finish(points);
  job.close(warnings);
  file.reset();
  if (result.wrong() > 0) return {report_replay(points, std::nullopt, arguments.output), false};
  const PartialStep step =
      located({arguments.output + " holds the measurements, but no step follows"},
              [&] { return partial->step_from(result, warnings); });
  return {report_partial_replay(step, points, arguments.output)};
}

Outcome report_with_prediction(const replay::ReplayResult& result, const ReplayRequest& request,
                               const std::string& path, Warnings& warnings) {
  std::optional<ReplayPrediction> prediction;
  try {
    if (request.setup) {
      prediction = predict_replay(result, *request.setup, *request.profile, warnings);
    }
  } catch (const InputError& error) {
    warnings.push_back(fmt::format("there is no prediction: {}", error.what()));
  }
  return {report_replay(result, prediction, path), result.wrong() == 0};
}

Outcome measure(const ReplayRequest& request, const Arguments& arguments,
                replay::JobOptions options, Warnings& warnings) {
  const replay::Probe& probe = request.probe;
  if (request.plan) options.overlaps_communicators = request.plan->overlaps_communicators;
  if (options.ranks == 0) options.ranks = request.ranks;
  // Ctrl-C waits for as long as the file is open.
  std::optional<ResultFile> file(std::in_place, arguments.output, warnings);
  replay::Job job(options, warnings);
  if (request.trace && job.shape().ranks < request.trace->ranks)
    return replay_in_part(request, arguments, job, file, warnings);
  if (request.trace && !request.plan) {
    job.close(warnings);
    if (request.refusal) std::rethrow_exception(request.refusal);
    throw InputError("the launcher started {} ranks, not {}. Drop --ranks", job.shape().ranks,
                     request.ranks);
  }
  const replay::Checkpoint checkpoint = file->checkpoint();
  const replay::ReplayResult result =
      request.plan
          ? job.replay(*request.plan, {probe.repetitions, probe.warmups}, checkpoint)
          : job.measure(replay::sweep_of(probe, request.sizes, job.shape().ranks), checkpoint);
  file->finish(result);
  job.close(warnings);
  file.reset();
  return report_with_prediction(result, request, arguments.output, warnings);
}

Outcome run_replay(const ReplayArguments& given, const Arguments& arguments, Warnings& warnings) {
  check_replay_flags(given, arguments);
  const replay::JobOptions options = job_options_from(given.job, arguments);
  if (given.dry_run) {
    const auto launched = replay::launched_process();
    if (launched && launched->process > 0 && options.launcher.empty()) return {};
    return rehearse_replay(given, arguments, options, warnings);
  }
  replay::serve_unless_first_rank(options);
  ReplayRequest request;
  try {
    request = replay_request_from(given, arguments, options, warnings);
  } catch (const InputError&) {
    replay::dismiss_ranks(options);
    throw;
  }
  return measure(request, arguments, options, warnings);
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
