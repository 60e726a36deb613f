#pragma once

#include "collsim/simulator/lowering/loads.hpp"
#include "collsim/topology/cluster.hpp"

namespace collsim {

/// How long the last channel of a kernel runs on after the average one.
///
/// Thread blocks that fill an NVLink get equal shares only on average, so each one's progress is a
/// random walk. The last lags by the root of the link's busy time, and cannot fill the link alone.
/// A busier resource elsewhere hides the lag. `memory` is the time over which shares fluctuate.
Seconds drift_of_channels(const Loads& loads, const Cluster& cluster, Seconds memory);

}  // namespace collsim
