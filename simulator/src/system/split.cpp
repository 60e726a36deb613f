#include "system/split.hpp"

#include <array>
#include <charconv>
#include <functional>
#include <map>

#include "collsim/core/error.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

using Colour = std::function<unsigned(unsigned rank)>;

Colour arithmetic_colour(std::string_view written) {
  const std::string rule = lower(written);
  struct Operation {
    std::string_view word;
    std::string_view symbol;
    std::function<unsigned(unsigned, unsigned)> apply;
    bool divides;
  };
  const std::array<Operation, 4> operations{{{"and", "&", std::bit_and{}, false},
                                             {"or", "|", std::bit_or{}, false},
                                             {"mod", "%", std::modulus{}, true},
                                             {"div", "/", std::divides{}, true}}};
  for (const Operation& operation : operations) {
    const std::string_view spelling =
        rule.starts_with(operation.word) ? operation.word : operation.symbol;
    if (!rule.starts_with(spelling)) continue;
    std::string_view digits = trim(std::string_view(rule).substr(spelling.size()));
    int base = 10;
    if (digits.starts_with("0x") || digits.starts_with("0b")) {
      base = digits[1] == 'x' ? 16 : 2;
      digits.remove_prefix(2);
    }
    unsigned operand = 0;
    const auto [stop, error] =
        std::from_chars(digits.data(), digits.data() + digits.size(), operand, base);
    if (error != std::errc{} || stop != digits.data() + digits.size()) break;
    if (operation.divides && operand == 0) break;
    return [apply = operation.apply, operand](unsigned rank) { return apply(rank, operand); };
  }
  throw InputError("{} is no way to split ranks. Write node, rail, or as in MOD 8, DIV 8, AND 0x7",
                   quote(written));
}

}  // namespace

std::vector<std::vector<int>> split_ranks(const std::vector<int>& nodes, std::string_view rule) {
  const std::string wanted = lower(trim(rule));
  std::map<int, unsigned> seen_on_node;
  Colour colour;
  if (wanted.empty()) {
    colour = [](unsigned /*rank*/) { return 0U; };
  } else if (wanted == "node") {
    colour = [&](unsigned rank) { return nodes[rank]; };
  } else if (wanted == "rail") {
    colour = [&](unsigned rank) { return seen_on_node[nodes[rank]]++; };
  } else {
    colour = arithmetic_colour(trim(rule));
  }
  std::map<unsigned, std::vector<int>> by_colour;
  for (int rank = 0; rank < std::ssize(nodes); ++rank) by_colour[colour(rank)].push_back(rank);
  std::vector<std::vector<int>> groups;
  groups.reserve(by_colour.size());
  for (auto& [key, ranks] : by_colour) groups.push_back(std::move(ranks));
  return groups;
}

}  // namespace collsim
