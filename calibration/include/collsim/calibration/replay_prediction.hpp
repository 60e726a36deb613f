#pragma once

#include "collsim/calibration/setup.hpp"
#include "collsim/replay/result.hpp"

namespace collsim {

struct ReplayPrediction {
  std::string system;
  std::vector<std::optional<Seconds>> times;  ///< for each of the result's points
  std::optional<Seconds> step;                ///< of a trace
};

/// Simulates what was replayed, on the job's own nodes unless the setup says otherwise.
ReplayPrediction predict_replay(const replay::ReplayResult& result, const Setup& setup,
                                const Profile& profile, Warnings& warnings);

}  // namespace collsim
