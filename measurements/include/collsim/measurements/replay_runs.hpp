#pragma once

#include "collsim/measurements/measurement.hpp"
#include "collsim/replay/result.hpp"

namespace collsim {

/// A replay's points as runs, which messages call `name`. Points with wrong data, or whose ranks
/// fill their nodes unevenly, are left out with a warning.
std::vector<Run> runs_of_replay(const replay::ReplayResult& result, const std::string& name,
                                Warnings& warnings);

/// The runs of replayed traces, for a fit or a diagnosis. Like any trace's, their calls below 64
/// KiB are left out unless there are no others.
std::vector<Run> without_tiny_transits(std::vector<Run> runs);

}  // namespace collsim
