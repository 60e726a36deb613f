#pragma once

#include <bit>
#include <cstdint>

#include "collsim/core/hash.hpp"

namespace collsim {

/// Stands for a value too long to compare. Unequal values share one only by a 64-bit accident.
using Fingerprint = std::uint64_t;

inline Fingerprint stirred(Fingerprint bits) {
  return hash_of(0, bits);
}

inline Fingerprint stirred(Fingerprint so_far, double value) {
  return stirred(so_far ^ std::bit_cast<Fingerprint>(value));
}

}  // namespace collsim
