#pragma once

#include "collsim/topology/cluster.hpp"
#include "cost/loads.hpp"

namespace collsim {

/// When the last channel of a kernel ends, if the average one takes `time`.
///
/// Thread blocks that fill an NVLink get equal shares only on average, so each one's progress is a
/// random walk. The last lags by the root of the link's busy time, and cannot fill the link alone.
/// `memory` is the time over which shares fluctuate. Channels that also cross a NIC or PCIe wait
/// there, and catch up meanwhile: the lag then shows only where nothing else takes longer.
Seconds with_drift(Seconds time, const Loads& loads, const Cluster& cluster, Seconds memory);

}  // namespace collsim
