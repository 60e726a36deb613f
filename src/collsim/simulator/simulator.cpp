#include "collsim/simulator/simulator.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"
#include "collsim/simulator/libraries/libraries.hpp"
#include "collsim/simulator/pricing.hpp"
#include "collsim/simulator/split.hpp"

namespace collsim {
namespace {

/// The host's time to issue one call.
Seconds issue_time(Launch launch, int gpus_on_host, const Plan& plan, ProfileView& profile) {
  if (launch == Launch::graph || plan.startup.empty() ||
      plan.startup.front() != Parameter::launch_time) {
    return {};
  }
  const bool serial = launch == Launch::serial && gpus_on_host > 1;
  double each = profile(serial ? Parameter::serial_issue_time : Parameter::issue_time);
  if (plan.peer_operations > 0) each += plan.peer_operations * profile(Parameter::peer_issue_time);
  return Seconds(each * (serial ? gpus_on_host : 1));
}

void name_bottleneck(Prediction& prediction, const Loads& loads, const Resources& resources) {
  constexpr double saturated = 0.6;
  const Seconds moving = prediction.device_time - prediction.startup;
  if (!loads.used().empty()) {
    const ResourceId busiest = std::ranges::max(loads.used(), [&](ResourceId a, ResourceId b) {
      return loads.busy_time(a) * (1 + 1e-9) < loads.busy_time(b);
    });
    prediction.busiest_resource = resources.name_of(busiest);
    prediction.utilisation = loads.busy_time(busiest) / prediction.time;
  }
  if (2 * moving <= prediction.time) {
    prediction.bottleneck = "launch";
  } else if (prediction.utilisation * prediction.time >= saturated * moving) {
    prediction.bottleneck = prediction.busiest_resource;
  }
}

}  // namespace

void check_gpus_per_node(const System& system) {
  int most = 0;
  for (const NodeType& type : system.topology.node_types) most = std::max(most, type.gpu_count());
  if (system.gpus_per_node <= most) return;
  throw InputError("a node of {} has {}, not {}. Lower --gpus-per-node, or choose another topology",
                   quote(system.topology.name), counted(most, "GPU"), system.gpus_per_node);
}

const NameTable<Detail>& detail_names() {
  static const NameTable<Detail> names("level of detail",
                                       {{"stream", Detail::stream}, {"chunk", Detail::chunk}});
  return names;
}

Simulator::Simulator(const System& system, Warnings& warnings)
    : cluster_(build_cluster(system)),
      resources_(cluster_),
      launch_(system.launch),
      detail_(system.detail) {
  const JobGpus job = gpus_of(system, cluster_);
  gpus_on_a_host_ = job.most_on_a_node;
  const LibraryOptions options = library_of(system, cluster_);
  library_ = options.library;
  for (std::vector<int> members : split_ranks(job.nodes, system.split)) {
    for (int& member : members) member = job.gpus[member];
    planners_.push_back(make_planner(groups_.emplace_back(cluster_, members), options, warnings));
  }
}

Plan Simulator::plan(int group, const Call& call) const {
  return plan_call(*planners_[group], groups_[group].ranks(), call);
}

PlannedCall Simulator::prepare(const Call& call, Timing timing) const {
  PlannedCall planned{call, timing};
  planned.plans.reserve(groups_.size());
  for (int group = 0; group < group_count(); ++group) planned.plans.push_back(plan(group, call));
  return planned;
}

Prediction Simulator::run(const PlannedCall& planned, const Profile& profile,
                          Purpose purpose) const {
  ProfileView view(profile);
  Loads loads(resources_);
  Prediction prediction = run_on_devices(groups_, planned, {resources_, launch_, detail_}, view,
                                         loads, purpose == Purpose::latency);
  if (planned.timing == Timing::period) {
    prediction.time = std::max(prediction.time,
                               issue_time(launch_, gpus_on_a_host_, planned.plans.front(), view));
  }
  if (purpose == Purpose::bottleneck) name_bottleneck(prediction, loads, resources_);
  prediction.parameters = view.keys_read();
  return prediction;
}

Prediction Simulator::predict(const PlannedCall& call, const Profile& profile) const {
  Prediction prediction = run(call, profile, Purpose::bottleneck);
  if (prediction.bottleneck.empty()) {
    const Seconds latency = run(call, profile, Purpose::latency).device_time - prediction.startup;
    const bool mostly_latency = 2 * latency >= prediction.device_time - prediction.startup;
    prediction.bottleneck = mostly_latency ? "latency" : "channels";
  }
  return prediction;
}

Explanation Simulator::explain(const Call& call, const Profile& profile) const {
  const PlannedCall planned = prepare(call);
  const std::vector<Plan>& chosen = planned.plans;
  const Prediction whole = simulate(planned, profile);
  const Seconds unloaded =
      std::min(whole.device_time, run(planned, profile, Purpose::latency).device_time);
  Explanation explanation{.launch = whole.startup + whole.time - whole.device_time,
                          .latency = unloaded - whole.startup,
                          .transfer = whole.device_time - unloaded};
  if (chosen.front().channels == 0) return explanation;

  std::vector<std::vector<Plan>> ways;
  for (Plan& way : planners_.front()->alternatives(call))
    ways.emplace_back().push_back(std::move(way));
  // Each other group goes the same way where it can, and else its own.
  for (int g = 1; g < group_count(); ++g) {
    const auto own =
        chosen[g].channels > 0 ? planners_[g]->alternatives(call) : std::vector<Plan>();
    for (std::vector<Plan>& way : ways) {
      const auto same = std::ranges::find_if(own, [&](const Plan& other) {
        return other.algorithm == way.front().algorithm && other.protocol == way.front().protocol;
      });
      way.push_back(same != own.end() ? *same : chosen[g]);
    }
  }
  for (std::vector<Plan>& way : ways) {
    explanation.alternatives.push_back(simulate({call, Timing::period, std::move(way)}, profile));
  }
  std::ranges::stable_sort(explanation.alternatives, {}, &Prediction::time);
  return explanation;
}

}  // namespace collsim
