#pragma once

#include <cstdint>

namespace collsim {

/// Hashes two numbers into one, the same on every platform. The constants are SplitMix64's.
constexpr std::uint64_t hash_of(std::uint64_t first, std::uint64_t second) {
  std::uint64_t bits = first * 0x9e3779b97f4a7c15 + second + 1;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace collsim
