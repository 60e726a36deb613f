#include "collsim/simulator/workload/symmetry.hpp"

#include <bit>
#include <numeric>
#include <unordered_map>

namespace collsim::workload {
namespace {

/// SplitMix64's finaliser.
Colour scrambled(Colour bits) {
  bits += 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

}  // namespace

Colour blend(Colour first, Colour second) {
  return scrambled(scrambled(first) + second);
}

Colour colour_of(double amount) {
  constexpr unsigned rounding_bits = 20;
  return (std::bit_cast<Colour>(amount) + (Colour{1} << (rounding_bits - 1))) >> rounding_bits;
}

/// Colour refinement: each vertex takes on its neighbours' colours until no class splits.
std::vector<int> alike_vertices(const ColouredGraph& graph) {
  constexpr int most_rounds = 100;
  std::vector<Colour> colours = graph.vertices;
  std::vector<int> classes(colours.size());
  std::size_t count = 0;
  for (int round = 0; round < most_rounds; ++round) {
    std::unordered_map<Colour, int> numbers;
    for (std::size_t v = 0; v < colours.size(); ++v)
      classes[v] = numbers.try_emplace(colours[v], numbers.size()).first->second;
    if (numbers.size() == count) return classes;
    count = numbers.size();
    const std::vector<Colour> before = colours;
    for (Colour& colour : colours) colour = scrambled(colour);
    for (const auto& [one, other, colour] : graph.edges) {
      colours[one] += blend(before[other], colour);
      colours[other] += blend(before[one], colour);
    }
  }
  // A difference that is still spreading, as along a chain, would leave little alike.
  std::iota(classes.begin(), classes.end(), 0);
  return classes;
}

}  // namespace collsim::workload
