#pragma once

#include "collsim/calibration/series.hpp"

namespace collsim {

/// Fits the parts' parameters to runs from many sites, for predicting yet another one. Each site
/// counts alike, however many rows it has. The spreads that it writes are from site to site.
Profile fit_across_sites(std::span<const std::span<const Series>> sites);

/// How a profile names a series among its inputs.
FittedRun summary_of(const Series& series);

}  // namespace collsim
