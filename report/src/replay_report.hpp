#pragma once

#include "collsim/calibration/replay_prediction.hpp"
#include "collsim/replay/capture.hpp"
#include "collsim/replay/dry_run.hpp"
#include "collsim/report/report.hpp"

namespace collsim {

/// As in "16 ranks on 2 nodes, NCCL 2.28.9, NVIDIA H100".
std::string replay_title(const replay::JobShape& job);

Report report_replay(const replay::ReplayResult& result,
                     const std::optional<ReplayPrediction>& prediction, const std::string& path);

Report report_dry_run(const replay::DryRun& run);
Report report_capture(const Capture& capture, const std::string& folder);

}  // namespace collsim
