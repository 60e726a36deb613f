#include "collsim/calibration/fit/sites.hpp"

#include <algorithm>

#include "collsim/calibration/fit/fit.hpp"

namespace collsim {
namespace {

/// One site's rows share its quirks, and are worth about so many independent ones.
constexpr double rows_per_site = 24;
/// Sites agree to a few percent where bandwidth rules, and far less where latency does.
constexpr double noise_when_large = 0.03;
constexpr double noisiness_when_small = 3;
/// The part of a prior's spread that lies between sites, so that no fit can remove it.
constexpr double share_between_sites = 0.3;

double noisiness_at(Bytes size) {
  const double octaves_below = std::log2(256.0 * MiB / static_cast<double>(size));
  return std::lerp(1.0, noisiness_when_small, std::clamp(octaves_below / 6, 0.0, 1.0));
}

}  // namespace

FittedRun summary_of(const Series& series) {
  const auto [smallest, largest] = std::ranges::minmax(series.run.samples, {}, &Sample::size);
  return {series.run.where.file, series.system.topology.name, series.collective,
          series.system.topology.node_count(), series.simulator->ranks(), smallest.size, largest.size};
}

Profile fit_across_sites(std::span<const std::span<const Series>> sites) {
  std::vector<Observation> observations;
  std::vector<FittedRun> inputs;
  for (const std::span<const Series> site : sites) {
    std::vector<Observation> own = observations_of(site);
    const double weight = std::min(1.0, std::sqrt(rows_per_site / static_cast<double>(own.size())));
    for (Observation& observation : own) {
      observation.weight = weight;
      observation.noisiness = noisiness_at(observation.sample.size);
      observations.push_back(std::move(observation));
    }
    std::ranges::transform(site, std::back_inserter(inputs), summary_of);
  }
  Fit fit = fit_profile(observations, prior_profile(), {.kinship = 0.5, .noise = noise_when_large, .most_iterations = 24});
  for (const FittedParameter& parameter : fit.parameters) {
    fit.profile.parameters[parameter.key].spread =
        std::min(parameter.prior.spread, std::hypot(parameter.uncertainty, share_between_sites * parameter.prior.spread));
  }
  fit.profile.fitted_on = std::move(inputs);
  return fit.profile;
}

}  // namespace collsim
