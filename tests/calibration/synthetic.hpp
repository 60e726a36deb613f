#pragma once

#include "collsim/calibration/series.hpp"
#include "collsim/topology/load.hpp"
#include "support.hpp"

namespace collsim {

/// A sweep as it would be measured on `actual` under `truth`.
inline collsim::Run simulated_sweep(const System& actual, const Profile& truth,
                                    Collective collective = Collective::all_reduce,
                                    Bytes factor = 4) {
  Warnings warnings;
  const Simulator simulator(actual, warnings);
  collsim::Run run{.where = {"simulated"},
                   .collective = collective,
                   .nodes = actual.topology.node_count(),
                   .gpus_per_node = actual.topology.node_types.front().gpu_count()};
  for (Bytes size = KiB; size <= 4 * GiB; size *= factor)
    run.samples.push_back({size, simulator.time({collective, size}, truth)});
  return run;
}

}  // namespace collsim
