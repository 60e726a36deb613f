#pragma once

#include <optional>

#include "collsim/calibration/compare.hpp"

namespace collsim {

struct Health {
  std::optional<bool> healthy;  ///< nothing if there is too little evidence
  std::string reason;
};

/// Holds measurements against their ranges. It takes far more than one row just outside to fail.
Health judge_health(const Comparison& comparison);

/// How many of a series' last points show its bandwidth.
std::size_t count_largest(std::span<const Point* const> points);

/// Whether a point is slower than any healthy site would be.
bool is_far_out(const Point& point);

}  // namespace collsim
