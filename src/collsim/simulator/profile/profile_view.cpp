#include "collsim/simulator/profile/profile_view.hpp"

#include <algorithm>
#include <limits>

namespace collsim {

std::string part_name(const Device& device) {
  const int capability = device.kind == DeviceKind::gpu ? compute_capability(device) : 0;
  return capability > 0 ? fmt::format("sm{}", capability / 10 * 10) : device.model;
}

ProfileView::Part ProfileView::part_named(const std::string& model) {
  const auto found = std::ranges::find(parts_, model, &Values::model);
  if (found != parts_.end()) return static_cast<Part>(found - parts_.begin());
  parts_.push_back({.model = model});
  parts_.back().values.fill(std::numeric_limits<double>::quiet_NaN());
  return static_cast<Part>(parts_.size()) - 1;
}

double ProfileView::load(Parameter parameter, Part part) {
  const ParameterSpec& spec = spec_of(parameter);
  double value = profile_.find(spec, parts_[part].model).value;
  if (spec.unit == Unit::microseconds) value *= 1e-6;
  if (spec.unit == Unit::gigabytes_per_second) value *= 1e9;
  keys_read_.push_back(spec.key(parts_[part].model));
  return parts_[part].values[static_cast<std::size_t>(parameter)] = value;
}

}  // namespace collsim
