#pragma once

#include <functional>

#include "collsim/calibration/calibrate.hpp"
#include "collsim/replay/result.hpp"

namespace collsim {

/// A job that is running.
struct LiveJob {
  replay::JobShape shape;
  /// Raises InputError for a probe that the ranks have no memory for.
  std::function<replay::ReplayResult(const replay::Probe&)> measure;
  /// If it is set, it is given all the probes so far, after each.
  std::function<void(const replay::ReplayResult&)> keep;
};

struct LiveCalibration {
  /// Nothing if a rank died or stalled, which `measured` then tells of.
  std::optional<Calibration> calibration;
  replay::ReplayResult measured;  ///< every probe, the held-back ones last
};

/// Measures the probes that tell most of the parameters for their time, in rounds with a fit after
/// each. Then it predicts further probes, and measures those for `holdout_median_error`. No probe
/// starts that is expected to pass `budget`, but for the three that any fit needs.
LiveCalibration calibrate_live(const LiveJob& job, const Setup& setup, const Profile& base,
                               Seconds budget, Warnings& warnings);

}  // namespace collsim
