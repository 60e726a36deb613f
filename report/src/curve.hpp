#pragma once

#include <span>
#include <string>

#include "collsim/core/units.hpp"

namespace collsim {

struct CurvePoint {
  Bytes size;
  Rate measured;
  Rate predicted;
};

/// Draws bus bandwidth against the logarithm of size, in characters. Nothing for under three sizes.
std::string draw_curve(std::span<const CurvePoint> points);

}  // namespace collsim
