#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "collsim/core/units.hpp"

namespace collsim {

enum class DecimalMark : std::uint8_t { unknown, point, comma };

/// What one cell proves about its table: "12,5" has a decimal comma, but "1,024" may not.
DecimalMark decimal_mark_shown_by(std::string_view cell);

/// The cell with a decimal point and no thousands separators. A suffix, such as a unit, stays.
/// Where the mark is unknown, "1,024" is a thousand if it must be whole, and otherwise an error.
std::string plain_numeral(std::string_view cell, DecimalMark mark, bool must_be_whole);

inline constexpr Seconds microsecond{1e-6};
inline constexpr Seconds millisecond{1e-3};

/// The time of a call of `size`, written as a number of `unit`s or with a unit of its own.
Seconds parse_time(std::string_view text, Seconds unit, Bytes size);

}  // namespace collsim
