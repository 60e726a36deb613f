#include "fit/unknown.hpp"

#include <algorithm>
#include <cmath>

namespace collsim {

Unknown::Unknown(std::string key, const Profile& prior)
    : key_(std::move(key)),
      spec_(&spec_of(key_)),
      prior_(prior.find(*spec_, model_in(key_))),
      log_range_(std::log(spec_->most / spec_->least)),
      centre_(logit_of(prior_.value)),
      step_(1) {
  prior_.spread = std::max(prior_.spread, 1e-3);
  step_ = std::min(1.0, prior_.spread / slope(0));
}

double Unknown::logit_of(double value) const {
  const double part = std::clamp(std::log(value / spec_->least) / log_range_, 1e-3, 1 - 1e-3);
  return std::log(part / (1 - part));
}

double Unknown::share(double x) const {
  return 1 / (1 + std::exp(-centre_ - step_ * x));
}
double Unknown::value(double x) const {
  return spec_->least * std::exp(log_range_ * share(x));
}

double Unknown::slope(double x) const {
  return log_range_ * share(x) * (1 - share(x)) * step_;
}
double Unknown::surprise(double x) const {
  return std::log(value(x) / prior_.value) / prior_.spread;
}

}  // namespace collsim
