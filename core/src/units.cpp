#include "collsim/core/units.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "collsim/core/error.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

struct Quantity {
  double number;
  std::string_view unit;
};

std::optional<Quantity> to_quantity(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || !std::isfinite(number) || number < 0) return std::nullopt;
  return Quantity{number, trim(text.substr(stop - text.data()))};
}

/// The factor of a lower-case prefix: "", "k" to "t" counting in `base`, or "ki" to "ti".
std::optional<double> prefix_factor(std::string_view prefix, double base) {
  if (prefix.empty()) return 1;
  const auto power = std::string_view("kmgt").find(prefix.front());
  const bool binary = prefix.substr(1) == "i";
  if (power == std::string_view::npos || (prefix.size() > 1 && !binary)) return std::nullopt;
  return std::pow(binary ? 1024 : base, power + 1);
}

bool remove_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

}  // namespace

Rate rate_of(Bytes size, Seconds time) {
  return {time.count() > 0 ? static_cast<double>(size) / time.count() : 0};
}

Bytes parse_size(std::string_view text) {
  if (const auto quantity = to_quantity(text)) {
    const std::string unit = lower(quantity->unit);
    std::string_view prefix = unit;
    const double base = remove_suffix(prefix, "b") ? 1000 : 1024;
    if (const auto factor = prefix_factor(prefix, base)) {
      const double size = quantity->number * *factor;
      if (size > static_cast<double>(largest_size)) {
        throw InputError("size {} is past the limit of {}", quote(text), format_size(largest_size));
      }
      if (*factor > 1 || size == std::floor(size)) return std::llround(size);
    }
  }
  throw InputError("{} is not a size. Write whole bytes, as in 8, 64K, 1G, 25MiB or 25MB",
                   quote(text));
}

Rate parse_rate(std::string_view text) {
  const auto quantity = to_quantity(text);
  if (quantity && quantity->unit.empty()) {
    throw InputError("the rate {0} needs a unit. Write {1}Gb/s for bits or {1}GB/s for bytes",
                     quote(text), quantity->number);
  }
  std::string_view unit = quantity ? quantity->unit : "";
  if (unit.ends_with("BPS") || unit.ends_with("B/S")) {
    throw InputError("in capitals, {} may be bits or bytes. Write it as in 400Gb/s or 50GB/s",
                     quote(text));
  }
  if (quantity && (remove_suffix(unit, "/s") || remove_suffix(unit, "ps"))) {
    const bool bits = remove_suffix(unit, "bit") || remove_suffix(unit, "b");
    if (bits || remove_suffix(unit, "B")) {
      if (const auto factor = prefix_factor(lower(unit), 1000)) {
        const Rate rate{quantity->number * *factor / (bits ? 8 : 1)};
        check_rate(rate, text);
        return rate;
      }
    }
  }
  throw InputError("{} is not a rate. Write it as in 400Gb/s or 50GB/s", quote(text));
}

void check_rate(Rate rate, std::string_view as_given) {
  if (rate.bytes_per_second >= 1e3 && rate.bytes_per_second <= 1e16) return;
  throw InputError("the rate {} is out of range. Give 1kB/s to 10000TB/s",
                   as_given.empty() ? format_rate(rate) : quote(as_given));
}

Seconds parse_duration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 5> units{
      {{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}}};
  if (const auto quantity = to_quantity(text)) {
    for (const auto& [unit, seconds] : units) {
      if (lower(quantity->unit) == unit) return Seconds(quantity->number * seconds);
    }
  }
  throw InputError("{} is not a time. Give its unit, as in 200ns, 1.5us or 3ms", quote(text));
}

double parse_fraction(std::string_view text) {
  const auto quantity = to_quantity(text);
  if (quantity && quantity->unit.empty()) return quantity->number;
  if (quantity && quantity->unit == "%") return quantity->number / 100;
  throw InputError("{} is not a fraction. Write it as in 0.5 or 50%", quote(text));
}

std::string format_size(Bytes size) {
  constexpr std::array<std::string_view, 5> units{"B", "KiB", "MiB", "GiB", "TiB"};
  auto scaled = static_cast<double>(size);
  std::size_t unit = 0;
  for (; scaled >= 1024 && unit + 1 < units.size(); ++unit) scaled /= 1024;
  return fmt::format("{:.4g} {}", scaled, units[unit]);
}

std::string format_rate(Rate rate) {
  return fmt::format("{:.5g} GB/s", rate.GBps());
}

std::string format_duration(Seconds time) {
  if (time.count() >= 1) return fmt::format("{:.4g} s", time.count());
  if (time.count() >= 1e-3) return fmt::format("{:.4g} ms", time.count() * 1e3);
  return fmt::format("{:.4g} us", in_microseconds(time));
}

}  // namespace collsim
