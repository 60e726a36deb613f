#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace collsim {

using Bytes = std::int64_t;

inline constexpr Bytes KiB = 1024;
inline constexpr Bytes MiB = 1024 * KiB;
inline constexpr Bytes GiB = 1024 * MiB;
inline constexpr Bytes largest_size = 16384 * GiB;

/// A cost, or a measured time.
using Seconds = std::chrono::duration<double>;

/// The simulated clock. Whole picoseconds make "at the same time" exact.
using Ticks = std::chrono::duration<std::int64_t, std::pico>;

constexpr Seconds microseconds(double count) {
  return Seconds(count * 1e-6);
}
constexpr double in_microseconds(Seconds time) {
  return time.count() * 1e6;
}

/// A bandwidth in one direction.
struct Rate {
  double bytes_per_second = 0;

  static constexpr Rate from_GBps(double gigabytes) { return {gigabytes * 1e9}; }
  constexpr double GBps() const { return bytes_per_second / 1e9; }
  friend constexpr Rate operator*(Rate rate, double factor) {
    return {rate.bytes_per_second * factor};
  }
  friend constexpr auto operator<=>(Rate, Rate) = default;
};

/// The rate at which `size` moves in `time`; zero if it takes no time.
Rate rate_of(Bytes size, Seconds time);

template <typename Integer>
constexpr Integer divide_up(Integer value, std::type_identity_t<Integer> divisor) {
  return (value + divisor - 1) / divisor;
}

/// "8", "64K" and "25MiB" count in powers of two, "25MB" in powers of ten.
Bytes parse_size(std::string_view text);

/// "50GB/s", "400Gb/s" or "400Gbps". The unit is required, and its b or B is significant.
Rate parse_rate(std::string_view text);

/// Refuses a rate that no link has. `as_given` names it in the message.
void check_rate(Rate rate, std::string_view as_given = {});

/// "1.5us", "200ns", "3ms" or "1s".
Seconds parse_duration(std::string_view text);

/// "0.05" or "5%".
double parse_fraction(std::string_view text);

std::string format_size(Bytes size);
std::string format_rate(Rate rate);
std::string format_duration(Seconds time);

}  // namespace collsim
