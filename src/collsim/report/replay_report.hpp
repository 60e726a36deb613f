#pragma once

#include "collsim/calibration/replay_prediction.hpp"
#include "collsim/replay/dry_run.hpp"
#include "collsim/report/report.hpp"

namespace collsim {

Report report_replay(const replay::ReplayResult& result,
                     const std::optional<ReplayPrediction>& prediction, const std::string& path);

Report report_dry_run(const replay::DryRun& run);

}  // namespace collsim
