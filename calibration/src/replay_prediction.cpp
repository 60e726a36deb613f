#include "collsim/calibration/replay_prediction.hpp"

#include "collsim/calibration/series.hpp"
#include "collsim/calibration/trace_setup.hpp"
#include "collsim/core/statistics.hpp"
#include "collsim/measurements/replay_runs.hpp"

namespace collsim {
namespace {

using ReplayedKind = std::tuple<Collective, int, int, DataType, Bytes>;
using ReplayedTimes = std::map<ReplayedKind, std::vector<double>>;

ReplayedTimes transits_by_kind(const Step& step, const replay::JobShape& job) {
  std::vector<std::map<int, int>> comms_by_nodes(step.comms.size());
  for (std::size_t p = 0; p < step.comms.size(); ++p) {
    for (const std::vector<int>& members : step.comms[p].members) {
      ++comms_by_nodes[p][job.spread(members).nodes];
    }
  }
  ReplayedTimes times;
  for (const StepCall& made : step.calls) {
    const TraceCall& call = *made.call;
    if (call.kind == OperationKind::barrier) continue;
    const auto ranks = static_cast<int>(step.comms[made.comms].members.front().size());
    for (const auto& [nodes, count] : comms_by_nodes[made.comms]) {
      auto& alike = times[{call.collective, ranks, nodes, call.data_type, call.size.value_or(0)}];
      alike.insert(alike.end(), count, made.transit.count());
    }
  }
  return times;
}

ReplayedTimes periods_by_kind(std::span<const Series> all, const Profile& profile) {
  ReplayedTimes times;
  for (const Series& series : all) {
    for (const Sample& sample : series.run.samples) {
      const Call call = series.call(sample);
      times[{call.collective, series.run.least_ranks, series.run.nodes, call.data_type, call.size}]
          .push_back(series.simulator->time(call, profile).count());
    }
  }
  return times;
}

}  // namespace

ReplayPrediction predict_replay(const replay::ReplayResult& result, const Setup& setup,
                                const Profile& profile, Warnings& warnings) {
  ReplayPrediction prediction{setup.topology.name};
  ReplayedTimes times;
  if (result.trace) {
    const Step step =
        simulate_step(*result.trace, as_run_by(result.job, setup), profile, {}, warnings);
    times = transits_by_kind(step, result.job);
    prediction.step = step.total;
  } else {
    times = periods_by_kind(
        place_runs(runs_of_replay(result, "the replay", warnings), setup, warnings), profile);
  }
  for (const replay::MeasuredPoint& point : result.points) {
    const auto found =
        times.find({point.collective, point.ranks, point.nodes, point.data_type, point.size});
    std::optional<Seconds>& time = prediction.times.emplace_back();
    if (found != times.end()) time = Seconds(median(found->second));
  }
  return prediction;
}

}  // namespace collsim
