#include "partial_replay_input.hpp"

#include <algorithm>

#include "collsim/calibration/trace_setup.hpp"
#include "collsim/replay/job.hpp"
#include "inputs.hpp"

namespace collsim::api {
namespace {

Setup setup_of_whole_job(SystemOptions given, Warnings& warnings) {
  if (!given.names_hardware()) given.hardware.local = true;
  // A node that lists no NICs gets the usual ones only where several nodes are asked for.
  given.hardware.has_several_nodes = given.setup.nodes == 0;
  return setup_from(given, warnings);
}

}  // namespace

int ranks_to_start(const Trace& trace, const replay::JobOptions& options) {
  if (options.backend != replay::BackendKind::nccl || options.shares_gpus) return trace.ranks;
  try {
    return std::min(trace.ranks, replay::count_gpus(options));
  } catch (const RuntimeFailure&) {
    // The job will fail likewise, but only after the trace has been checked.
    return trace.ranks;
  }
}

PartialReplay partial_replay_from(const SystemOptions& given, const Trace& trace,
                                  const replay::JobShape& job, Warnings& warnings) {
  Setup setup = setup_of_whole_job(given, warnings);
  // Where nothing says how the trace fills its nodes, it fills them as this job does.
  if (given.hardware.node.empty() && setup.gpus_per_node == 0 && trace.gpus_per_node == 0)
    setup.gpus_per_node = job.spread().ranks_per_node;
  const int width = setup.topology.node_types.front().gpu_count();
  if (given.setup.gpus_per_node == 0) setup.gpus_per_node = std::min(setup.gpus_per_node, width);
  return {trace, setup, profile_from(given, setup.topology, warnings), job, warnings};
}

replay::JobShape planned_job(const SystemOptions& given, const Trace& trace, int ranks,
                             replay::BackendKind backend) {
  if (!given.names_hardware()) {
    throw InputError(
        "the trace has more ranks than {}, and which calls fit depends on the nodes. Give {} or {}",
        flag::ranks, flag::topology, flag::local);
  }
  Warnings said_later;
  const System system =
      system_for_trace(setup_of_whole_job(given, said_later), trace, trace.ranks, said_later);
  const int width = system.gpus_per_node > 0 ? system.gpus_per_node
                                             : system.topology.node_types.front().gpu_count();
  replay::JobShape job{.backend = backend,
                       .library = std::string(replay::backend_names().name_of(backend)),
                       .ranks = ranks};
  for (int rank = 0; rank < ranks; ++rank) {
    if (rank % width == 0) job.hosts.emplace_back();
    job.hosts.back().ranks.push_back(rank);
  }
  return job;
}

}  // namespace collsim::api
