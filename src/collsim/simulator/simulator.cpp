#include "collsim/simulator/simulator.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"
#include "collsim/simulator/libraries/libraries.hpp"
#include "collsim/simulator/lowering/chunk.hpp"
#include "collsim/simulator/lowering/drift.hpp"
#include "collsim/simulator/lowering/stream.hpp"
#include "collsim/simulator/split.hpp"

namespace collsim {
namespace {

Cluster build_cluster(const System& system) {
  Cluster cluster(system.topology);
  for (const auto& [link, fraction] : system.degradations) cluster.degrade(link, fraction);
  return cluster;
}

void check_call(const Call& call, int ranks) {
  if (call.size < 0 || call.size > largest_size) {
    throw InputError("a size of {} bytes is out of range. Give 0 to {}", call.size,
                     format_size(largest_size));
  }
  if (call.root < 0 || call.root >= ranks) {
    throw InputError("the root is rank {}, of {}. Give a root from 0 to {}", call.root, ranks,
                     ranks - 1);
  }
  if (!call.pair_sizes) return;
  const auto fits = [&](const auto& list) { return std::ssize(list) == ranks; };
  if (call.collective != Collective::alltoall || !fits(*call.pair_sizes) ||
      !std::ranges::all_of(*call.pair_sizes, fits)) {
    throw InputError("uneven sizes need alltoall, and {0} rows of {0} sizes for these ranks",
                     ranks);
  }
}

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

Seconds startup_time(Launch launch, const Plan& plan, const Device& gpu, ProfileView& profile) {
  double total = 0;
  for (const Parameter parameter : plan.startup) {
    const bool of_host = spec_of(parameter).family == "host";
    double time =
        profile(parameter, of_host ? ProfileView::host : profile.part_named(part_name(gpu)));
    if (launch == Launch::graph && parameter == Parameter::launch_time) {
      time *= 1 - profile(Parameter::graph_saving);
    }
    total += time;
  }
  return Seconds(total);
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
  check_gpus_per_node(system);
  std::vector<int> gpus;
  std::vector<int> nodes;
  for (const Island& island : cluster_.islands()) {
    for (int g = 0; g < std::ssize(island.graph->gpus()); ++g) {
      const int device = island.graph->gpus()[g];
      const int number = island.graph->number_of(device);
      if (system.gpus_per_node > 0 && number >= system.gpus_per_node) continue;
      gpus.push_back(island.first_gpu + g);
      nodes.push_back(island.first_node + island.graph->node_of(device));
      gpus_on_a_host_ = std::max(gpus_on_a_host_, number + 1);
    }
  }
  LibraryOptions options = system.library;
  if (options.library.empty() ||
      system.topology.library.starts_with(lower(options.library) + "@")) {
    options.library = system.topology.library;
  }
  if (options.library.empty()) options.library = usual_library(cluster_);
  library_ = options.library;
  for (std::vector<int> members : split_ranks(nodes, system.split)) {
    for (int& member : members) member = gpus[member];
    planners_.push_back(make_planner(groups_.emplace_back(cluster_, members), options, warnings));
  }
}

Plan Simulator::plan(int group, const Call& call) const {
  const int ranks = groups_[group].ranks();
  check_call(call, ranks);
  if (call.size > 0 && ranks > 1) return planners_[group]->plan(call);
  static const std::vector<NodeRoutes> no_routes;
  return {.algorithm = "none",
          .protocol = "none",
          .channels = 0,
          .reason = ranks > 1 ? "there is nothing to move" : "a single rank has no peer",
          .schedule = TransferList(),
          .wiring = {&no_routes}};
}

PlannedCall Simulator::prepare(const Call& call, Timing timing) const {
  PlannedCall planned{call, timing};
  planned.plans.reserve(groups_.size());
  for (int group = 0; group < group_count(); ++group) planned.plans.push_back(plan(group, call));
  return planned;
}

Prediction Simulator::run(const PlannedCall& planned, const Profile& profile,
                          Purpose purpose) const {
  const Call& call = planned.call;
  const std::vector<Plan>& plans = planned.plans;
  ProfileView view(profile);
  Engine engine(resources_.capacities());
  Loads loads(resources_);
  std::deque<Transport> transports;
  std::vector<std::unique_ptr<Stream>> streams;
  std::vector<std::size_t> in_chunks;
  for (std::size_t g = 0; g < plans.size(); ++g) {
    Transport& transport = transports.emplace_back(groups_[g], plans[g].wiring, resources_, view,
                                                   purpose == Purpose::latency);
    auto stream =
        detail_ == Detail::stream ? make_stream(plans[g].schedule, call, transport) : nullptr;
    stream ? streams.push_back(std::move(stream)) : in_chunks.push_back(g);
  }
  std::vector<ActivityId> ends = lower_streams(streams, engine, loads);
  for (const std::size_t g : in_chunks) {
    ends.push_back(lower_chunks(expand(plans[g].schedule, call, groups_[g].ranks()), transports[g],
                                engine, loads));
  }
  const Plan& first = plans.front();
  engine.run([&](ActivityId id) {
    return fmt::format("step {} of {} {}", id, first.algorithm, name_of(call.collective));
  });

  Prediction prediction{.startup = startup_time(launch_, first, groups_.front().gpu_of(0), view),
                        .algorithm = first.algorithm,
                        .protocol = first.protocol,
                        .channels = first.channels,
                        .chunk = first.chunk,
                        .reason = first.reason,
                        .library_estimate = first.estimate};
  for (const ActivityId end : ends) {
    prediction.device_time =
        std::max(prediction.device_time, prediction.startup + Seconds(engine.finish_time(end)));
  }
  if (first.channels_drift) {
    const double memory =
        view(Parameter::drift_time, view.part_named(part_name(groups_.front().gpu_of(0))));
    prediction.device_time += drift_of_channels(loads, cluster_, Seconds(memory));
  }
  prediction.time = prediction.device_time;
  if (planned.timing == Timing::period) {
    prediction.time = std::max(prediction.time, issue_time(launch_, gpus_on_a_host_, first, view));
  }
  if (purpose == Purpose::bottleneck) name_bottleneck(prediction, loads, resources_);
  prediction.parameters = view.keys_read();
  prediction.events = engine.event_count();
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
