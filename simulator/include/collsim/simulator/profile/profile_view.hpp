#pragma once

#include <array>
#include <cmath>
#include <set>
#include <string>
#include <vector>

#include "collsim/simulator/profile/profile.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim {

/// The name under which a profile holds a device's parameters. GPUs of one generation share them.
std::string part_name(const Device& device);

/// Refuses a profile that was made for other GPUs, and warns of one from another machine.
void check_profile_suits(const Profile& profile, const Topology& topology, Warnings& warnings);

/// The models of GPU and NIC that a profile has values for.
std::set<std::string> parts_in(const Profile& profile);
/// A file may name parts that neither collsim nor the profile knows. They get typical values.
void warn_of_unknown_parts(const Profile& profile, const Topology& topology, Warnings& warnings);

/// One prediction's quick access to a profile, in seconds and bytes. It notes what was read.
class ProfileView {
 public:
  using Part = int;
  static constexpr Part host = 0;

  explicit ProfileView(const Profile& profile) : profile_(profile) { part_named(""); }

  Part part_named(const std::string& model);

  double operator()(Parameter parameter, Part part = host) {
    const double value = parts_[part].values[static_cast<std::size_t>(parameter)];
    return std::isnan(value) ? load(parameter, part) : value;
  }

  /// The keys that the prediction depends on.
  const std::vector<std::string>& keys_read() const { return keys_read_; }

 private:
  struct Values {
    std::string model;
    std::array<double, static_cast<std::size_t>(Parameter::count)> values;
  };

  double load(Parameter parameter, Part part);

  const Profile& profile_;
  std::vector<Values> parts_;
  std::vector<std::string> keys_read_;
};

}  // namespace collsim
