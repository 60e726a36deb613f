#include "collsim/simulator/workload/step.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"
#include "collsim/simulator/workload/accounting.hpp"
#include "collsim/simulator/workload/capture.hpp"
#include "collsim/simulator/workload/execution.hpp"
#include "collsim/traces/validate.hpp"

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
    const std::int64_t copies = std::ssize(step.parties[made.parties].members);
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
  workload::CallPricer pricer(system, ranks_under(trace, options.what_if), profile, warnings);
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
  std::deque<workload::Tariff> tariffs;
  const auto parties = workload::list_parties(*step.trace, *step.series, pricer, tariffs);
  pricer.check_forced_choice();
  workload::execute(workload::fold(parties, pricer, options.folds, step), pricer, step);
  workload::account_for_time(step);
  step.critical_path = workload::critical_path_of(step);
  step.busiest_links = workload::busiest_links_of(parties, pricer);
  say_assumptions(step, warnings);
  return step;
}

}  // namespace collsim
