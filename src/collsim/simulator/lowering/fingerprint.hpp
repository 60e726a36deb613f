#pragma once

#include <bit>
#include <cstdint>

namespace collsim {

/// Stands for a value too long to compare. Unequal values share one only by a 64-bit accident.
using Fingerprint = std::uint64_t;

inline Fingerprint stirred(Fingerprint bits) {
  bits = (bits ^ (bits >> 32U)) * 0x9e3779b97f4a7c15U + 1;
  bits = (bits ^ (bits >> 29U)) * 0xbf58476d1ce4e5b9U;
  return bits ^ (bits >> 32U);
}

inline Fingerprint stirred(Fingerprint so_far, double value) {
  return stirred(so_far ^ std::bit_cast<Fingerprint>(value));
}

}  // namespace collsim
