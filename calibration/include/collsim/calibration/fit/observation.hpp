#pragma once

#include <cmath>

#include "collsim/calibration/series.hpp"

namespace collsim {

/// A measurement, planned once and ready to be simulated under many profiles.
struct Observation {
  const Series* series;
  Sample sample;
  PlannedCall call;
  /// How much less than an independent measurement it counts.
  double weight = 1;
  /// Its noise, as a multiple of the fit's.
  double noisiness = 1;

  Prediction simulate(const Profile& profile) const {
    return series->simulator->simulate(call, profile);
  }
  double log_ratio(const Profile& profile) const {
    return std::log(simulate(profile).time / sample.time);
  }
};

inline std::vector<Observation> observations_of(std::span<const Series> all) {
  std::vector<Observation> observations;
  for (const Series& series : all) {
    for (const Sample& sample : series.run.samples) {
      observations.push_back(
          {&series, sample, series.simulator->prepare(series.call(sample), series.timing())});
    }
  }
  return observations;
}

}  // namespace collsim
