#include "collsim/simulator/simulator.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"
#include "collsim/simulator/system/split.hpp"
#include "step/neighbours.hpp"
#include "timing/alike_groups.hpp"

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
  const LibraryOptions options = library_of(system);
  library_ = options.library;
  for (std::vector<int> members : split_ranks(job.nodes, system.split)) {
    for (int& member : members) member = job.gpus[member];
    groups_.emplace_back(cluster_, members);
  }
  planners_ = make_planners(groups_, options, warnings);
  if (!system.neighbours.empty())
    neighbours_ = std::make_unique<Neighbours>(system, cluster_, warnings);
  for (const LaterSystem& later : later_systems(system)) {
    later_.emplace_back(later.from, located({"from " + format_duration(later.from)}, [&] {
                          return std::make_unique<Simulator>(later.system, warnings);
                        }));
  }
}

Simulator::~Simulator() = default;

Plan Simulator::plan(int group, const Call& call) const {
  return plan_call(*planners_[group], groups_[group], call);
}

Plan Simulator::plan_like(int group, const Call& call, const Plan& like) const {
  const auto is_alike = [&](const Plan& other) {
    return other.algorithm == like.algorithm && other.protocol == like.protocol;
  };
  Plan own = plan(group, call);
  if (is_alike(own) || own.channels == 0) return own;
  for (Plan& way : planners_[group]->alternatives(call)) {
    if (is_alike(way)) return fitted_to_fabric(std::move(way), cluster_);
  }
  return own;
}

PlannedCall Simulator::prepare(const Call& call, Timing timing) const {
  PlannedCall planned{call, timing};
  planned.plans.reserve(groups_.size());
  for (int group = 0; group < group_count(); ++group) {
    const auto* borrowed = dynamic_cast<const BorrowedPlanner*>(planners_[group].get());
    planned.plans.push_back(borrowed != nullptr ? Plan(planned.plans[borrowed->lending_group()])
                                                : plan(group, call));
  }
  return planned;
}

/// At each fault, the part of the call that is left goes on at the pace of the changed system.
Prediction Simulator::run(const PlannedCall& planned, const Profile& profile,
                          Purpose purpose) const {
  Prediction prediction = run_unchanging(planned, profile, purpose);
  const Seconds startup = prediction.startup;
  Seconds whole = prediction.device_time - startup;
  for (const auto& [from, changed] : later_) {
    if (from >= prediction.device_time || whole <= Seconds()) break;
    PlannedCall again{planned.call, planned.timing};
    for (int g = 0; g < group_count(); ++g)
      again.plans.push_back(changed->plan_like(g, planned.call, planned.plans[g]));
    const Prediction next = changed->run_unchanging(again, profile, purpose);
    const Seconds begin = std::max(from, startup);
    const double left = (prediction.device_time - begin) / whole;
    whole = next.device_time - next.startup;
    const Seconds idle = prediction.time > prediction.device_time ? prediction.time : Seconds();
    prediction.device_time = begin + left * whole;
    prediction.time = std::max(prediction.device_time, idle);
    prediction.bottleneck = next.bottleneck;
    prediction.busiest_resource = next.busiest_resource;
    prediction.utilisation = next.utilisation;
    prediction.events += next.events;
    prediction.jobs = next.jobs;
  }
  return prediction;
}

Prediction Simulator::run_unchanging(const PlannedCall& planned, const Profile& profile,
                                     Purpose purpose) const {
  ProfileView view(profile);
  Loads loads(resources_);
  Prediction prediction = run_on_devices(groups_, planned, {resources_, launch_, detail_}, view,
                                         loads, purpose == Purpose::latency);
  if (neighbours_ && purpose != Purpose::latency) {
    std::vector<FabricUse> uses = neighbours_->price(resources_, view);
    uses.emplace(uses.begin(), planned.call, cluster_.node_count(), prediction, loads, cluster_);
    prediction.jobs = share_fabric(uses, cluster_);
    prediction.time = prediction.device_time = prediction.jobs.front().shared;
    // What the others move meanwhile counts towards the bottleneck.
    for (std::size_t job = 1; job < uses.size(); ++job) {
      std::erase_if(uses[job].loads,
                    [&](const Demand& load) { return loads.amount(load.resource) == 0; });
      loads.add(uses[job].loads, prediction.time / prediction.jobs[job].shared);
    }
  }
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
  const Prediction whole = simulate(planned, profile);
  const Seconds unloaded =
      std::min(whole.device_time, run(planned, profile, Purpose::latency).device_time);
  Explanation explanation{.launch = whole.startup + whole.time - whole.device_time,
                          .latency = unloaded - whole.startup,
                          .transfer = whole.device_time - unloaded};
  if (planned.plans.front().channels == 0) return explanation;

  for (Plan& way : planners_.front()->alternatives(call)) {
    PlannedCall other{call, Timing::period};
    other.plans.push_back(fitted_to_fabric(std::move(way), cluster_));
    for (int g = 1; g < group_count(); ++g)
      other.plans.push_back(plan_like(g, call, other.plans.front()));
    explanation.alternatives.push_back(simulate(other, profile));
  }
  std::ranges::stable_sort(explanation.alternatives, {}, &Prediction::time);
  return explanation;
}

}  // namespace collsim
