#pragma once

#include "collsim/simulator/simulator.hpp"

namespace collsim {

/// Nine in ten normal values lie within so many standard deviations.
inline constexpr double ninety_percent = 1.645;

/// Where a healthy system's measurement should fall nine times in ten.
struct Range {
  Seconds low{};
  Seconds high{};
  /// Of log(time), before the low end is held to what the links allow.
  double half_width = 0;
};

/// Finds ranges by simulating a site whose parts are all on the fast side, and one on the slow.
/// The profile must outlive it.
class RangeFinder {
 public:
  explicit RangeFinder(const Profile& profile);

  Range around(const Simulator& simulator, const PlannedCall& call, Seconds predicted) const;

 private:
  const Profile& profile_;
  Profile fast_;
  Profile slow_;
};

/// Every parameter at its fastest bound, which leaves the limits of the links alone.
const Profile& flawless_profile();

}  // namespace collsim
