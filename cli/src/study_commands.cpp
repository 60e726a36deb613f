#include <algorithm>
#include <memory>

#include "collsim/core/progress.hpp"
#include "collsim/core/text.hpp"
#include "collsim/diagnosis/diff.hpp"
#include "collsim/report/html/figures.hpp"
#include "collsim/report/reports.hpp"
#include "collsim/report/step_reports.hpp"
#include "collsim/report/study_reports.hpp"
#include "collsim/studies/tuner_file.hpp"
#include "commands.hpp"
#include "inputs.hpp"
#include "trace_inputs.hpp"

namespace collsim::cli {
namespace {

struct SweepArguments {
  std::vector<std::string> axes, prices;
  std::string journal, shard;
};

Workload workload_from(const Arguments& arguments, const Setup& setup, Warnings& warnings) {
  if (arguments.traces.empty()) return {calls_from(arguments, setup)};
  return {.trace = std::make_shared<const Trace>(
              noted_trace_from(arguments.traces, arguments, warnings)),
          .step_options = step_options_from(arguments)};
}

Sweep sweep_from(const Arguments& arguments, const SweepArguments& own, Warnings& warnings) {
  Sweep sweep;
  std::ranges::transform(own.axes, std::back_inserter(sweep.axes), parse_axis);
  if (std::ranges::count(sweep.axes, topology_key, &Axis::key) == 0) {
    sweep.setup = setup_from(arguments, warnings);
    sweep.profile = profile_from(arguments, sweep.setup.topology, warnings);
  } else {
    sweep.setup_on = [&arguments](const std::string& topology, Warnings& said) {
      Arguments changed = arguments;
      if (!is_unchanged(topology)) {
        changed.topology = topology;
        changed.local = false;
      }
      return setup_from(changed, said);
    };
    if (!arguments.collective.empty())
      sweep.setup.collective = collective_names().parse(arguments.collective);
    if (!arguments.data_type.empty())
      sweep.setup.data_type = data_type_names().parse(arguments.data_type);
    if (!arguments.profile.empty())
      sweep.profile = sweep.profile.overlaid_with(read_profile(read_text_file(arguments.profile)));
  }
  sweep.workload = workload_from(arguments, sweep.setup, warnings);
  return sweep;
}

void say_how_it_went(const SweepResult& result, Shard shard, Warnings& warnings) {
  const std::size_t all = result.points.size();
  if (result.resumed > 0 && shard.count == 1) {
    warn_once(warnings, fmt::format("{} of the {} results come from the journal of an earlier run",
                                    result.resumed, all));
  }
  if (shard.count > 1 && all > 0 && result.resumed == 0 && result.simulated == all) {
    warn_once(warnings,
              "no other shard finished anything in time, so this one did all the work. Do they all "
              "share the folder of --journal?");
  }
}

Outcome sweep_designs(const Arguments& arguments, const SweepArguments& own, Warnings& warnings) {
  check_flags_suit_workload(arguments);
  if (!arguments.timeline.empty()) throw InputError("--timeline is for `simulate`. Drop it");
  Prices prices;
  for (const std::string& assignment : own.prices) prices.add(assignment);
  std::optional<double> tolerance;
  if (!arguments.tolerance.empty()) tolerance = parse_tolerance(arguments.tolerance);
  const SweepOptions options{.journal = own.journal.empty() ? "collsim-sweep-" : own.journal,
                             .is_journal_temporary = own.journal.empty(),
                             .shard = own.shard.empty() ? launched_shard() : parse_shard(own.shard),
                             .version = COLLSIM_VERSION};
  const Sweep sweep = sweep_from(arguments, own, warnings);
  SweepResult result;
  try {
    result = run_sweep(sweep, options, warnings);
  } catch (const Interrupted&) {
    if (arguments.terminal != nullptr)
      *arguments.terminal << "The same command will go on from here.\n";
    throw;
  }
  if (!options.shard.merges()) {
    warnings.clear();
    return {};
  }
  say_how_it_went(result, options.shard, warnings);
  return {
      report_sweep(sweep, result, rank_designs(sweep.axes, result, prices, tolerance, warnings))};
}

std::vector<Collective> collectives_to_tune(const std::string& list) {
  if (list.empty()) return {Collective::all_reduce};
  if (lower(list) == "all") return {tunable_collectives().begin(), tunable_collectives().end()};
  std::vector<Collective> collectives;
  for (const std::string_view name : split(list, ", "))
    collectives.push_back(collective_names().parse(name));
  return collectives;
}

Outcome tune_library(const Arguments& arguments, Warnings& warnings) {
  Arguments of_system = arguments;
  of_system.collective.clear();
  Setup setup = setup_from(of_system, warnings);
  const bool has_sizes = !arguments.sizes.empty() ||
                         !(arguments.first_size + arguments.last_size + arguments.factor).empty();
  std::vector<Call> calls;
  for (const Collective collective : collectives_to_tune(arguments.collective)) {
    setup.collective = collective;
    std::ranges::copy(
        has_sizes ? calls_from(arguments, setup)
                  : usual_tuning_calls(collective, setup.data_type.value_or(DataType::float32)),
        std::back_inserter(calls));
  }
  const Tuning tuning =
      tune(setup.system(), calls, profile_from(arguments, setup.topology, warnings), warnings);
  if (!arguments.output.empty()) write_file(arguments.output, write_tuner_file(tuning, warnings));
  return {report_tuning(tuning, arguments.output)};
}

}  // namespace

Outcome sensitivity(const Arguments& arguments, Warnings& warnings) {
  if (!arguments.timeline.empty()) throw InputError("--timeline excludes --sensitivity. Drop one");
  const Setup setup = setup_from(arguments, warnings);
  const Workload workload = sized_for(setup, workload_from(arguments, setup, warnings), warnings);
  const System system = system_for(setup, workload, warnings);
  const Profile profile = profile_from(arguments, setup.topology, warnings);
  const auto items = find_sensitivity(system, workload, profile, warnings);
  const bool has_page = !arguments.html.empty();
  Outcome outcome;
  if (workload.trace) {
    const Step step =
        simulate_step(*workload.trace, system, profile, workload.step_options, warnings);
    outcome.report = report_step(step);
    if (has_page) outcome.figures = step_figures(step, outcome.report);
  } else {
    outcome.report =
        report_simulation(Simulator(system, warnings), workload.calls, profile, arguments.explain);
    if (has_page)
      outcome.figures = load_figures(
          Simulator(system, warnings)
              .link_loads(*std::ranges::max_element(workload.calls, {}, &Call::size), profile));
  }
  add_sensitivity(workload, items, outcome.report);
  return outcome;
}

void declare_studies(CLI::App& app, Arguments& given) {
  const auto own = std::make_shared<SweepArguments>();
  const Command sweep = [own](const Arguments& arguments, Warnings& warnings) {
    return sweep_designs(arguments, *own, warnings);
  };
  Options(app, given, sweep, "sweep", "Compare designs, on a collective or a trace",
          "sweep --topology dgx-h100 --nodes 64 --collective alltoall --size 1G "
          "--vary nic.count=4,8 --vary fabric.oversubscription=1,2,4")
      .list("--vary", "KEY=A,B,C", own->axes,
            "Any key of --set, or a flag such as topology, nodes, algorithm, placement or fail")
      .required()
      .list("--price", "PART=AMOUNT", own->prices,
            "Of a switch, port, link, nic, gpu or node, as in nic@400Gb/s=1500")
      .value("--tolerance", "PERCENT", given.tolerance,
             "Call times this close tied (what the model cannot tell apart)")
      .value("--journal", "FOLDER", own->journal,
             "Keep results here, to resume or to shard (a folder here, until the sweep ends)")
      .writes(FileKind::journal)
      .value("--shard", "I/N", own->shard,
             "Be shard I of N, from 0; shard 0 prints (the rank under srun or mpirun)")
      .calls()
      .tables()
      .step()
      .system();
  Options(app, given, tune_library, "tune",
          "Find the best algorithm, protocol and channels for each size",
          "tune --topology dgx-h100 --nodes 4 --profile site.json -o nccl_tuner.conf")
      .value("-o,--output", "FILE", given.output, "Write a file for NCCL's example tuner plugin")
      .writes(FileKind::tuner_file)
      .value("--collective", "C,...", given.collective, "Some collectives, or all (all_reduce)")
      .list("--size", "S", given.sizes, "Sizes of the whole buffer (8 to 8G, in steps of two)",
            true)
      .value("-b,--minbytes", "S", given.first_size, "The first size of a range")
      .value("-e,--maxbytes", "S", given.last_size, "Its last size")
      .value("-f,--stepfactor", "F", given.factor, "The factor from one size to the next (2)")
      .tables()
      .system();
}

}  // namespace collsim::cli
