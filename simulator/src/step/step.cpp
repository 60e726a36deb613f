#include "collsim/simulator/step/step.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"
#include "collsim/traces/validate.hpp"
#include "step/accounting.hpp"
#include "step/capture.hpp"
#include "step/execution.hpp"

namespace collsim {
namespace {

void say_assumptions(const Step& step, Warnings& warnings) {
  const auto say = [&](std::int64_t count, std::string_view noun, std::string_view assumption) {
    if (count > 0) warn_once(warnings, fmt::format("{} {}", counted(count, noun), assumption));
  };
  std::int64_t timed_without_size = 0;
  std::int64_t without_size = 0;
  std::int64_t without_time = 0;
  for (const StepCall& made : step.calls) {
    const std::int64_t copies = std::ssize(step.comms[made.comms].members);
    const TraceCall& call = *made.call;
    if (!call.size && call.kind != OperationKind::barrier) {
      (call.measured_transit ? timed_without_size : without_size) += copies;
    } else if (!call.measured_transit) {
      without_time += copies;
    }
  }
  say(without_size, "call", "without a size: taken to be as small as can be, so latency alone");
  if (step.has_measured_transit) {
    say(without_time, "call", "without a measured transit: predicted instead");
  } else {
    say(timed_without_size, "call", "without a size: given the measured time, not a prediction");
  }
}

void price_calls(workload::Epoch& epoch, const Step& step, const System& system,
                 const Profile& profile, const StepOptions& options, Warnings& warnings) {
  epoch.pricer.prefer(options.measured_time);
  epoch.comms =
      workload::list_communicators(*step.trace, *step.series, epoch.pricer, epoch.series_costs);
  epoch.pricer.check_forced_choice();
  if (system.neighbours.empty()) return;
  const Cluster& cluster = epoch.pricer.cluster();
  ProfileView view(profile);
  epoch.neighbours = Neighbours(system, cluster, warnings).price(Resources(cluster), view);
}

}  // namespace

Step simulate_step(const Trace& trace, const System& system, const Profile& profile,
                   const StepOptions& options, Warnings& warnings) {
  if (options.measured_transit && options.what_if.changes_calls()) {
    throw InputError(
        "measured transit holds only for the calls as they were made. Drop --measured-transit, or "
        "--data-parallel and --bucket-size");
  }
  validate_trace(trace);
  if (std::ranges::all_of(trace.programs, [](const Program& one) { return one.ranks.empty(); }))
    throw InputError("the trace has no rank with a program. Give one that has");
  const int ranks = ranks_under(trace, options.what_if);
  std::deque<workload::Epoch> epochs;
  workload::CallPricer& pricer =
      epochs.emplace_back(Seconds(), system, ranks, profile, warnings).pricer;
  Trace changed = trace;
  workload::undo_slowing(changed, pricer);
  changed = changed_by(std::move(changed), options.what_if, warnings);
  if (options.what_if.changes_calls()) validate_trace(changed);

  Step step{.trace = std::make_shared<const Trace>(std::move(changed)),
            .topology = system.topology.name,
            .library = pricer.library(),
            .has_measured_transit = options.measured_transit};
  step.node_of = pricer.node_of_ranks();
  step.node_of.resize(step.trace->ranks);
  step.series = std::make_shared<const std::vector<CallSeries>>(list_calls(*step.trace));
  price_calls(epochs.front(), step, system, profile, options, warnings);
  for (const LaterSystem& later : later_systems(system)) {
    located({"from " + format_duration(later.from)}, [&] {
      price_calls(epochs.emplace_back(later.from, later.system, ranks, profile, warnings), step,
                  later.system, profile, options, warnings);
    });
  }
  const workload::Folding folding = workload::fold(epochs, options.folds, step);
  const auto run = [&](Step blank, workload::Company company) {
    workload::execute(folding, epochs, company, blank);
    workload::account_for_time(blank);
    return blank;
  };
  const Seconds alone =
      system.neighbours.empty() ? Seconds() : run(step, workload::Company::alone).total;
  step = run(std::move(step), workload::Company::neighbours);
  if (!step.jobs.empty()) step.jobs.insert(step.jobs.begin(), {alone, step.total, "the step"});
  step.critical_path = workload::critical_path_of(step);
  step.busiest_links = workload::busiest_links_of(epochs.front().comms, pricer);
  say_assumptions(step, warnings);
  return step;
}

}  // namespace collsim
