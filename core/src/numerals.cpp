#include "collsim/core/numerals.hpp"

#include <re2/re2.h>

#include "collsim/core/error.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

bool is_numeral(std::string_view cell, DecimalMark mark) {
  static const RE2 with_point(
      R"((?:\d+|[1-9]\d{0,2}(?:[,_' \x{A0}\x{202F}\x{2019}]\d{3})+)(?:\.\d+)?)"
      R"((?:[eE][-+]?\d+| ?\pL*))");
  static const RE2 with_comma(
      R"((?:\d+|[1-9]\d{0,2}(?:[._' \x{A0}\x{202F}\x{2019}]\d{3})+)(?:,\d+)?)"
      R"((?:[eE][-+]?\d+| ?\pL*))");
  return RE2::FullMatch(cell, mark == DecimalMark::comma ? with_comma : with_point);
}

std::optional<Seconds> to_time(std::string_view text, Seconds unit) {
  if (const auto number = to_number(text)) return *number * unit;
  try {
    return parse_duration(text);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

DecimalMark decimal_mark_shown_by(std::string_view cell) {
  const bool point = is_numeral(cell, DecimalMark::point);
  if (point == is_numeral(cell, DecimalMark::comma)) return DecimalMark::unknown;
  return point ? DecimalMark::point : DecimalMark::comma;
}

std::string plain_numeral(std::string_view cell, DecimalMark mark, bool must_be_whole) {
  using enum DecimalMark;
  static const RE2 separators_beside_point(R"([,_' \x{A0}\x{202F}\x{2019}])");
  static const RE2 separators_beside_comma(R"([._' \x{A0}\x{202F}\x{2019}])");
  if (cell.starts_with('+')) cell.remove_prefix(1);
  std::string text(cell);
  if (const DecimalMark shown = decimal_mark_shown_by(cell); shown != unknown) {
    mark = shown;
  } else if (!is_numeral(cell, point)) {
    return text;
  } else if (mark == unknown && cell.find_first_of(".,") != std::string_view::npos) {
    if (!must_be_whole || cell.back() < '0' || cell.back() > '9') {
      throw InputError(
          "{} may hold decimals or thousands. Write it without a thousands "
          "separator, or with a fourth decimal",
          quote(cell));
    }
    mark = contains(cell, ",") ? point : comma;
  }
  RE2::GlobalReplace(&text, mark == comma ? separators_beside_comma : separators_beside_point, "");
  if (const auto decimals = text.find(','); decimals != std::string::npos) text[decimals] = '.';
  return text;
}

Seconds parse_time(std::string_view text, Seconds unit, Bytes size) {
  constexpr Seconds shortest{1e-12};
  constexpr Seconds longest{1e6};
  const auto time = to_time(text, unit);
  // A call of size 0 does nothing, and its time may round to 0.
  if (time && *time >= (size == 0 ? Seconds{} : shortest) && *time <= longest) return *time;
  throw InputError("{} is not a measured time. Write a positive number of {}, or remove the row",
                   quote(text), unit == millisecond ? "milliseconds" : "microseconds");
}

}  // namespace collsim
