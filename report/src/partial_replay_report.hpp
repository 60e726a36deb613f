#pragma once

#include "collsim/calibration/partial_replay.hpp"
#include "collsim/report/report.hpp"

namespace collsim {

/// `measured` is the small job's result, which was written to `path`.
Report report_partial_replay(const PartialStep& partial, const replay::ReplayResult& measured,
                             const std::string& path);

}  // namespace collsim
