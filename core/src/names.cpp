#include "collsim/core/names.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

#include <fmt/format.h>

#include "collsim/core/text.hpp"

namespace collsim {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string folded(std::string_view name) {
  std::string result = lower(name);
  std::erase_if(result, [](unsigned char c) { return std::isalnum(c) == 0; });
  return result;
}

InputError unknown_name(std::string_view what, std::string_view name,
                        std::span<const std::string_view> known) {
  constexpr std::size_t longest_compared = 64;
  constexpr std::size_t most_listed = 32;
  const std::string key = folded(name.substr(0, longest_compared));
  std::string suggestion;
  std::size_t nearest = key.size() / 2 + 1;
  for (const std::string_view candidate : known) {
    const std::string other = folded(candidate.substr(0, longest_compared));
    const bool is_part = key.size() >= 3 && contains(other, key);
    const std::size_t distance = is_part ? 1 : edit_distance(key, other);
    if (distance < nearest) {
      nearest = distance;
      suggestion = fmt::format(" Did you mean {}?", quote(candidate));
    }
  }
  return InputError("unknown {} {}.{} Choose from: {}{}", what, quote(name), suggestion,
                    fmt::join(known.first(std::min(known.size(), most_listed)), ", "),
                    known.size() > most_listed ? ", ..." : "");
}

}  // namespace collsim
