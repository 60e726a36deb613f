#pragma once

#include <span>
#include <string>
#include <vector>

#include "collsim/simulator/profile/profile.hpp"

namespace collsim {

/// A parameter as the solver sees it. Any x gives a value within the bounds; x = 0 gives the
/// prior's, and near it a step of 1 is one of the prior's standard deviations.
class Unknown {
 public:
  Unknown(std::string key, const Profile& prior);

  const std::string& key() const { return key_; }
  const ParameterSpec& spec() const { return *spec_; }
  const Estimate& prior() const { return prior_; }

  double value(double x) const;

  /// The derivative of log(value) by x.
  double slope(double x) const;
  /// How many of the prior's standard deviations the value lies from it.
  double surprise(double x) const;

 private:
  double share(double x) const;
  double logit_of(double value) const;

  std::string key_;
  const ParameterSpec* spec_;
  Estimate prior_;
  double log_range_;
  double centre_;
  double step_;
};

}  // namespace collsim
