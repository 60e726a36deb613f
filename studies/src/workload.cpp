#include "collsim/studies/workload.hpp"

#include <algorithm>

#include "collsim/calibration/trace_setup.hpp"
#include "collsim/traces/job_size.hpp"

namespace collsim {
namespace {

Evaluation evaluate_call(const Simulator& simulator, const Call& call, const Profile& profile) try {
  const Prediction prediction = simulator.predict(call, profile);
  return {.time = prediction.time,
          .bottleneck = prediction.bottleneck,
          .algorithm = prediction.algorithm,
          .protocol = prediction.protocol,
          .channels = prediction.channels,
          .bus_bandwidth =
              bus_bandwidth(call.collective, simulator.ranks(), call.size, prediction.time)};
} catch (const InputError& error) {
  return {.failure = error.what()};
}

}  // namespace

void check_workload(const Workload& workload) {
  if (workload.item_count() == 0) throw InputError("there is no workload. Give calls or a trace");
  if (workload.step_options.measured_transit) {
    throw InputError("measured transit is the same on any hardware. Drop {}",
                     flag::measured_transit);
  }
}

Workload sized_for(const Setup& setup, Workload workload, Warnings& warnings) {
  if (!workload.trace || std::ranges::count(workload.trace->notes, any_size_note) == 0)
    return workload;
  Trace trace = *workload.trace;
  fill_system(trace, setup, warnings);
  workload.trace = std::make_shared<const Trace>(std::move(trace));
  return workload;
}

System system_for(const Setup& setup, const Workload& workload, Warnings& warnings) {
  if (!workload.trace) return setup.system();
  return system_for_trace(setup, *workload.trace,
                          ranks_under(*workload.trace, workload.step_options.what_if), warnings);
}

std::vector<Evaluation> evaluate(const System& system, const Workload& workload,
                                 const Profile& profile, Warnings& warnings) try {
  if (workload.trace) {
    const Step step =
        simulate_step(*workload.trace, system, profile, workload.step_options, warnings);
    return {{.time = step.total,
             .bottleneck = step.busiest_links.empty() ? "" : step.busiest_links.front().name,
             .exposed = step.exposed}};
  }
  const Simulator simulator(system, warnings);
  std::vector<Evaluation> evaluations;
  evaluations.reserve(workload.calls.size());
  for (const Call& call : workload.calls)
    evaluations.push_back(evaluate_call(simulator, call, profile));
  return evaluations;
} catch (const InputError& error) {
  return std::vector(workload.item_count(), Evaluation{.failure = error.what()});
}

}  // namespace collsim
