#pragma once

#include "collsim/api/requests.hpp"
#include "collsim/calibration/partial_replay.hpp"
#include "collsim/replay/options.hpp"

namespace collsim::api {

/// How many ranks to start for a trace, where neither a launcher nor --ranks says: the trace's own
/// number, but no more than this machine has GPUs.
int ranks_to_start(const Trace& trace, const replay::JobOptions& options);

/// The replay of a trace by a smaller job. Without --topology, the nodes are like this machine.
PartialReplay partial_replay_from(const SystemOptions& given, const Trace& trace,
                                  const replay::JobShape& job, Warnings& warnings);

/// For a dry run: so many ranks, filling the topology's nodes one by one.
replay::JobShape planned_job(const SystemOptions& given, const Trace& trace, int ranks,
                             replay::BackendKind backend);

}  // namespace collsim::api
