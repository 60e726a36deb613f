#include "collsim/simulator/timing/pricing.hpp"

#include <algorithm>
#include <set>

#include "collsim/core/text.hpp"
#include "collsim/simulator/libraries/libraries.hpp"
#include "system/cut_off.hpp"
#include "timing/alike_groups.hpp"
#include "timing/analytic/analytic.hpp"
#include "timing/chunk/chunk.hpp"
#include "timing/drift.hpp"

namespace collsim {
namespace {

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

Seconds line_rate_time(const Loads& loads, const std::deque<Transport>& transports,
                       const Cluster& cluster) {
  Seconds longest{};
  for (const ResourceId link : loads.used()) {
    if (link >= std::ssize(cluster.capacities()) || loads.busy_time(link) <= longest) continue;
    const bool is_of_fabric = link >= cluster.first_fabric_link();
    const LinkKind kind = cluster.kind_of(link);
    double efficiency = 0;
    for (const Transport& transport : transports) {
      efficiency = std::max(efficiency, is_of_fabric ? transport.best_fabric_efficiency()
                                                     : transport.best_efficiency(kind));
    }
    longest = std::max(longest, loads.busy_time(link) * efficiency);
  }
  return longest;
}

template <typename Fault>
std::vector<Fault> begun_by(Seconds time, std::vector<Fault> faults) {
  std::erase_if(faults, [&](const Fault& fault) { return fault.from > time; });
  for (Fault& fault : faults) fault.from = {};
  return faults;
}

Prediction run_on_links(const std::deque<Communicator>& groups, const PlannedCall& planned,
                        const PricingSetting& setting, ProfileView& view, Loads& loads,
                        bool latency_only) {
  const Call& call = planned.call;
  const std::vector<Plan>& plans = planned.plans;
  std::deque<Transport> transports;
  std::vector<std::unique_ptr<Stream>> streams;
  std::vector<std::pair<std::size_t, Transport*>> in_chunks;
  for (const std::size_t g : distinct_groups(groups, plans)) {
    Transport& transport =
        transports.emplace_back(groups[g], plans[g].wiring, setting.resources, view, latency_only);
    auto stream = setting.detail == Detail::stream ? make_stream(plans[g].schedule, call, transport)
                                                   : nullptr;
    if (stream) {
      streams.push_back(std::move(stream));
    } else {
      in_chunks.emplace_back(g, &transport);
    }
  }
  const bool is_lone = streams.size() == 1 && in_chunks.empty();
  Engine engine(is_lone ? std::span<const double>() : setting.resources.capacities());
  std::vector<ActivityId> ends =
      is_lone ? std::vector{lower_lone_stream(*streams.front(), engine, loads)}
              : lower_streams(streams, engine, loads);
  for (const auto& [g, transport] : in_chunks) {
    const TransferList transfers = expand(plans[g].schedule, call, groups[g].ranks());
    if (g == in_chunks.front().first)
      TransferList::check_count(1.0 * transfers.size() * static_cast<double>(in_chunks.size()));
    ends.push_back(lower_chunks(transfers, *transport, engine, loads));
  }
  const Plan& first = plans.front();
  engine.run([&](ActivityId id) {
    return fmt::format("step {} of {} {}", id, first.algorithm, name_of(call.collective));
  });

  Prediction prediction{
      .startup = startup_time(setting.launch, first, groups.front().gpu_of(0), view),
      .line_rate_time = line_rate_time(loads, transports, groups.front().cluster()),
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
        view(Parameter::drift_time, view.part_named(part_name(groups.front().gpu_of(0))));
    prediction.device_time =
        prediction.startup + with_drift(prediction.device_time - prediction.startup, loads,
                                        groups.front().cluster(), Seconds(memory));
  }
  prediction.time = prediction.device_time;
  prediction.events = engine.event_count();
  return prediction;
}

}  // namespace

Cluster build_cluster(const System& system) {
  Conditions conditions{
      system.placement, {}, begun_by({}, system.degradations), begun_by({}, system.failures)};
  for (const Neighbour& neighbour : system.neighbours)
    conditions.other_jobs.push_back(neighbour.nodes);
  const bool may_be_split =
      !conditions.failures.empty() || system.topology.fabric.kind == FabricKind::graph;
  Cluster cluster(hardware_used_by(library_of(system), system.topology), std::move(conditions));
  if (may_be_split) check_connected(gpus_of(system, cluster), cluster);
  return cluster;
}

std::vector<LaterSystem> later_systems(const System& system) {
  constexpr std::size_t most_times = 64;
  std::set<Seconds> times;
  for (const Degradation& fault : system.degradations) times.insert(fault.from);
  for (const Failure& fault : system.failures) times.insert(fault.from);
  times.erase(Seconds());
  if (times.size() > most_times)
    throw InputError("faults begin at {} times, past the limit of {}. Let some begin together",
                     times.size(), most_times);
  std::vector<LaterSystem> later;
  for (const Seconds time : times) {
    System& then = later.emplace_back(time, system).system;
    then.degradations = begun_by(time, system.degradations);
    then.failures = begun_by(time, system.failures);
  }
  return later;
}

JobGpus gpus_of(const System& system, const Cluster& cluster, int job_number) {
  check_gpus_per_node(system);
  JobGpus job;
  for (const Domain& domain : cluster.domains()) {
    if (domain.job != job_number) continue;
    for (int g = 0; g < std::ssize(domain.graph->gpus()); ++g) {
      const int device = domain.graph->gpus()[g];
      const int number = domain.graph->number_of(device);
      if (system.gpus_per_node > 0 && number >= system.gpus_per_node) continue;
      job.gpus.push_back(domain.first_gpu + g);
      job.nodes.push_back(domain.first_node + domain.graph->node_of(device));
      job.most_on_a_node = std::max(job.most_on_a_node, number + 1);
    }
  }
  return job;
}

LibraryOptions library_of(const System& system) {
  LibraryOptions options = system.library;
  if (options.library.empty() ||
      system.topology.library.starts_with(lower(options.library) + "@")) {
    options.library = system.topology.library;
  }
  if (options.library.empty()) options.library = usual_library(system.topology);
  if (folded(options.name()) == "mpi" && system.launch != Launch::process)
    throw InputError("MPI runs a process for each rank, and no CUDA graph. Drop --launch");
  return options;
}

Plan plan_call(const Planner& planner, int ranks, const Call& call) {
  check_call(call, ranks);
  if (call.size > 0 && ranks > 1) return planner.plan(call);
  static const std::vector<NodeRoutes> no_routes;
  return {.algorithm = "none",
          .protocol = "none",
          .channels = 0,
          .reason = ranks > 1 ? "there is nothing to move" : "a single rank has no peer",
          .schedule = TransferList(),
          .wiring = {&no_routes}};
}

Plan plan_call(const Planner& planner, const Communicator& group, const Call& call) {
  return fitted_to_fabric(plan_call(planner, group.ranks(), call), group.cluster());
}

Plan fitted_to_fabric(Plan plan, const Cluster& cluster) {
  if (cluster.topology().fabric.routing != Routing::ecmp) return plan;
  if (auto* rings = std::get_if<Rings>(&plan.schedule)) {
    for (RingOrder& order : rings->channels)
      order = std::make_shared<const std::vector<int>>(*order);
  } else if (auto* set = std::get_if<Pipelines>(&plan.schedule)) {
    std::map<std::pair<Hops, int>, Hops> copies;
    for (Pipeline& pipeline : set->pipelines) {
      Hops& copy = copies[{pipeline.hops, pipeline.channel}];
      if (!copy) copy = std::make_shared<const std::vector<Hop>>(*pipeline.hops);
      pipeline.hops = copy;
    }
  }
  return plan;
}

/// Channels that start in step get in each other's way, and a slow link can stagger them so that
/// they end sooner. No real call is in step so exactly, and none gains by a fault.
Prediction run_on_devices(const std::deque<Communicator>& groups, const PlannedCall& planned,
                          const PricingSetting& setting, ProfileView& view, Loads& loads,
                          bool latency_only) {
  Prediction prediction = run_on_links(groups, planned, setting, view, loads, latency_only);
  const auto& slowed = groups.front().cluster().slowed_links();
  if (std::ranges::none_of(slowed, [&](const auto& link) { return loads.amount(link.first) > 0; }))
    return prediction;
  const Resources sound = setting.resources.without_slow_links();
  Loads on_sound(sound);
  const Seconds least = run_on_links(groups, planned, {sound, setting.launch, setting.detail}, view,
                                     on_sound, latency_only)
                            .device_time;
  prediction.time = prediction.device_time = std::max(prediction.device_time, least);
  return prediction;
}

}  // namespace collsim
