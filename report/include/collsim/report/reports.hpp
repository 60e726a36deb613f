#pragma once

#include "collsim/calibration/calibrate.hpp"
#include "collsim/calibration/compare.hpp"
#include "collsim/diagnosis/diagnose.hpp"
#include "collsim/diagnosis/diff.hpp"
#include "collsim/report/report.hpp"

namespace collsim {

Report report_presets();
Report report_topology(const System& system);

/// Predicts each call, and with `explain` says where its time goes.
Report report_simulation(const Simulator& simulator, std::span<const Call> calls,
                         const Profile& profile, bool explain);

Report report_comparison(const Comparison& comparison);
Report report_calibration(const Calibration& calibration, const std::string& path);
Report report_diagnosis(const Diagnosis& diagnosis, const Batch& batch);
Report report_changes(const Difference& difference);

}  // namespace collsim
