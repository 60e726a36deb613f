#include "fit/design.hpp"

#include <algorithm>

namespace collsim {

Slopes slopes_of(const Simulator& simulator, const PlannedCall& call, const Profile& profile) {
  const Prediction base = simulator.simulate(call, profile);
  Slopes slopes;
  for (const std::string& key : base.parameters) {
    slopes[key] =
        std::log(simulator.simulate(call, nudged(profile, key)).time / base.time) / log_step;
  }
  return slopes;
}

Design::Design(const Profile& prior, std::span<const Slopes> candidates) {
  for (const Slopes& slopes : candidates) {
    for (const auto& [key, slope] : slopes) numbers_.try_emplace(key, numbers_.size());
  }
  covariance_.assign(numbers_.size(), std::vector<double>(numbers_.size()));
  for (const auto& [key, number] : numbers_) {
    covariance_[number][number] = std::pow(prior.find(spec_of(key), model_in(key)).spread, 2);
  }
}

double Design::doubt(const Slopes& slopes) const {
  std::vector<std::pair<std::size_t, double>> terms;
  for (const auto& [key, slope] : slopes) terms.emplace_back(numbers_.at(key), slope);
  double variance = 0;
  for (const auto& [a, slope_a] : terms) {
    for (const auto& [b, slope_b] : terms) variance += slope_a * covariance_[a][b] * slope_b;
  }
  return std::sqrt(std::max(variance, 0.0));
}

// A Kalman filter's update.
void Design::add(const Slopes& slopes, double noise) {
  const double total = std::pow(doubt(slopes), 2) + noise * noise;
  std::vector<double> shared(covariance_.size());
  for (const auto& [key, slope] : slopes) {
    const std::vector<double>& row = covariance_[numbers_.at(key)];
    for (std::size_t b = 0; b < shared.size(); ++b) shared[b] += slope * row[b];
  }
  for (std::size_t a = 0; a < shared.size(); ++a) {
    for (std::size_t b = 0; b < shared.size(); ++b)
      covariance_[a][b] -= shared[a] * shared[b] / total;
  }
}

}  // namespace collsim
