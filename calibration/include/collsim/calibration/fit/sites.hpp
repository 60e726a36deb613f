#pragma once

#include "collsim/calibration/series.hpp"

namespace collsim {

struct Site {
  std::span<const Series> series;
  double weight = 1;
};

/// Fits the parts' parameters to runs from many sites, for predicting yet another one. A site's
/// say grows only with the root of its rows. The spreads that it writes are from site to site.
Profile fit_across_sites(std::span<const Site> sites);

/// How a profile names a series among its inputs.
FittedRun summary_of(const Series& series);

}  // namespace collsim
