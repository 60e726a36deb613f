#include "step/symmetry.hpp"

#include <bit>
#include <numeric>
#include <unordered_map>

namespace collsim::workload {

Fingerprint colour_of(double amount) {
  constexpr unsigned rounding_bits = 20;
  return (std::bit_cast<Fingerprint>(amount) + (Fingerprint{1} << (rounding_bits - 1))) >>
         rounding_bits;
}

/// Colour refinement: each vertex takes on its neighbours' colours until no class splits.
std::vector<int> alike_vertices(const ColouredGraph& graph) {
  constexpr int most_rounds = 100;
  std::vector<Fingerprint> colours = graph.vertices;
  std::vector<int> classes(colours.size());
  std::size_t count = 0;
  for (int round = 0; round < most_rounds; ++round) {
    std::unordered_map<Fingerprint, int> numbers;
    for (std::size_t v = 0; v < colours.size(); ++v)
      classes[v] = numbers.try_emplace(colours[v], numbers.size()).first->second;
    if (numbers.size() == count) return classes;
    count = numbers.size();
    std::vector<Fingerprint> around(colours.size());
    for (const auto& [one, other, colour] : graph.edges) {
      around[one] += hash_of(colours[other], colour);
      around[other] += hash_of(colours[one], colour);
    }
    // A vertex's own colour stays out of the sum, or the two ends of a lone edge would come out
    // alike.
    for (std::size_t v = 0; v < colours.size(); ++v) colours[v] = hash_of(colours[v], around[v]);
  }
  // A difference that is still spreading, as along a chain, would leave little alike.
  std::iota(classes.begin(), classes.end(), 0);
  return classes;
}

}  // namespace collsim::workload
