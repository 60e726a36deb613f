#pragma once

#include "collsim/calibration/calibrate.hpp"
#include "collsim/calibration/call_sample.hpp"
#include "collsim/simulator/step/step.hpp"

namespace collsim {

/// A large job's step, from what a small one measured.
struct PartialStep {
  /// Each call's price says whether it was measured.
  Step step;
  Calibration calibration;
  /// Whether some call crosses nodes, and none that was measured did.
  bool guesses_network = false;
  /// The critical path's time in calls, as far as it was measured and as far as it is predicted.
  Seconds measured{};
  Seconds predicted{};

  /// Whether the fit's error on the calls that it saw is too small to matter to the step.
  bool is_reliable() const { return calibration.median_error * predicted <= 0.15 * step.total; }
};

/// Replays a trace on a job with fewer ranks. Calls whose layout fits are measured alone. The
/// profile is fitted to those and to probes, and predicts the rest, and how calls slow each other.
class PartialReplay {
 public:
  /// `setup` is the system that the whole trace would run on. Refuses a job that can measure
  /// nothing.
  PartialReplay(Trace trace, const Setup& setup, Profile base, const replay::JobShape& job,
                Warnings& warnings);

  /// What the job is to replay.
  Trace sample() const { return sample_.trace(); }
  PartialStep step_from(replay::ReplayResult measured, Warnings& warnings) const;

 private:
  Calibration fit_to(replay::ReplayResult measured, Warnings& warnings) const;

  Trace trace_;
  Setup setup_;
  Profile base_;
  CallSample sample_;
};

}  // namespace collsim
