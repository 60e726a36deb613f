#pragma once

#include <map>

#include "collsim/calibration/fit/fit.hpp"

namespace collsim {

/// The derivative of a call's log(time) by the logarithm of each parameter that it depends on.
using Slopes = std::map<std::string, double>;

Slopes slopes_of(const Simulator& simulator, const PlannedCall& call, const Profile& profile);

/// What would be known of the parameters after some measurements. To first order that does not
/// depend on how they come out, so it can choose them beforehand.
class Design {
 public:
  /// `candidates` holds all the slopes that it will be given.
  Design(const Profile& prior, std::span<const Slopes> candidates);

  /// The standard deviation of a predicted log(time).
  double doubt(const Slopes& slopes) const;

  /// Counts a measurement whose log(time) has the standard deviation `noise`.
  void add(const Slopes& slopes, double noise);

 private:
  std::map<std::string, std::size_t, std::less<>> numbers_;
  std::vector<std::vector<double>> covariance_;
};

}  // namespace collsim
