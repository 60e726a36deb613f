#include "collsim/calibration/partial_replay.hpp"

#include <algorithm>

#include "collsim/calibration/trace_setup.hpp"
#include "collsim/core/text.hpp"
#include "collsim/measurements/replay_runs.hpp"

namespace collsim {
namespace {

/// Faults, neighbours and placement describe the large job, and not the ranks that measure.
Setup without_faults(Setup setup) {
  setup.degradations.clear();
  setup.failures.clear();
  setup.neighbours.clear();
  setup.placement = {};
  return setup;
}

}  // namespace

PartialReplay::PartialReplay(Trace trace, const Setup& setup, Profile base,
                             const replay::JobShape& job, Warnings& warnings)
    : trace_(std::move(trace)),
      setup_(as_run_by(job, setup)),
      base_(std::move(base)),
      sample_(job) {
  if (setup_.library.library.empty()) setup_.library.library = job.library;
  const auto take = [&](const Call& call, const Communicator& group, Seconds /*predicted*/) {
    sample_.add(call, group);
    return std::optional<Measurement>();
  };
  Warnings unless_refused;
  const Step step = simulate_step(trace_, setup_, base_, {.measured_time = take}, unless_refused);
  if (step.calls.empty()) throw InputError("the trace has no calls, so there is nothing to replay");
  for (const StepCall& made : step.calls) {
    if (made.call->size || made.call->kind == OperationKind::barrier) continue;
    const CallPart part = made.call->parts.front();
    throw InputError(
        "{} has no size, so it cannot be replayed. Record the trace with shapes, or add one",
        describe_operation(*step.trace, part, step.trace->programs[part.program].ranks.front()));
  }
  for (std::string& warning : unless_refused) warn_once(warnings, std::move(warning));
  sample_.add_sizes();
  if (!sample_.empty()) return;
  throw InputError(
      "the trace has {}, and no two members of any call fit this job's {} on {}. Start more, on as "
      "many nodes as the trace's groups need",
      counted(trace_.ranks, "rank"), job.ranks, counted(std::ssize(job.hosts), "node"));
}

Calibration PartialReplay::fit_to(replay::ReplayResult measured, Warnings& warnings) const {
  std::erase_if(measured.points, [&](const auto& point) { return !sample_.is_even(point); });
  // The result states its own ranks, library and settings.
  const Setup of_job{{.topology = setup_.topology, .detail = setup_.detail}};
  return calibrate(place_runs(runs_of_replay(measured, "the replay", warnings), of_job, warnings),
                   base_, warnings);
}

PartialStep PartialReplay::step_from(replay::ReplayResult measured, Warnings& warnings) const {
  const std::map<DistinctCall, Seconds> times = sample_.times_in(measured.trace.value());
  const bool has_network =
      std::ranges::max(measured.points, {}, &replay::MeasuredPoint::nodes).nodes > 1;
  PartialStep result{.calibration = fit_to(std::move(measured), warnings)};
  const Profile profile = base_.overlaid_with(result.calibration.profile);

  // The first such call on sound hardware takes the measured time. One that lies behind a slow
  // link, or farther apart, takes as much longer as it is predicted to.
  std::map<DistinctCall, Seconds> references;
  const auto time_of = [&](const Call& call, const Communicator& group,
                           Seconds predicted) -> std::optional<Measurement> {
    const DistinctCall key(call, group);
    const auto found = times.find(key);
    result.guesses_network |= !has_network && std::ranges::max(key.nodes) > 0;
    if (found == times.end()) return std::nullopt;
    return {{found->second, predicted / references.try_emplace(key, predicted).first->second}};
  };
  StepOptions options;
  options.measured_time = time_of;
  Warnings said_already;
  simulate_step(trace_, without_faults(setup_), profile, options, said_already);
  result.step = simulate_step(trace_, setup_, profile, options, warnings);
  for (const PathSegment& segment : result.step.critical_path) {
    if (segment.part != PathPart::transit) continue;
    // What sharing or a fault adds to a measured call is a prediction.
    const Seconds length = segment.end - segment.start;
    const Seconds known = std::min(length, result.step.calls[segment.call].price->measured);
    result.measured += known;
    result.predicted += length - known;
  }
  return result;
}

}  // namespace collsim
