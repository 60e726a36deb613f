#pragma once

#include "collsim/api/results.hpp"
#include "collsim/report/report.hpp"

namespace collsim {

Report report_presets(std::span<const std::string_view> names);
Report report_hardware(const System& system);

/// With `explain`, it says where the time of each call goes.
Report report_simulation(const api::PredictedCalls& predicted, bool explain);

Report report_comparison(const Comparison& comparison);
Report report_calibration(const Calibration& calibration, const std::string& path);
Report report_diagnosis(const Diagnosis& diagnosis, const Batch& batch);
Report report_changes(const Difference& difference);

}  // namespace collsim
