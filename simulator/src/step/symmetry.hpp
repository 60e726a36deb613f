#pragma once

#include <cstdint>
#include <vector>

#include "cost/fingerprint.hpp"

namespace collsim::workload {

/// The same for amounts that differ only by rounding, as a rule.
Fingerprint colour_of(double amount);

struct ColouredGraph {
  struct Edge {
    int one;
    int other;
    Fingerprint colour;
  };

  std::vector<Fingerprint> vertices;
  std::vector<Edge> edges;
};

/// Sorts vertices into classes whose members have the same colour, and as many edges of each colour
/// into each class. Classes are numbered in the order of their first vertices.
std::vector<int> alike_vertices(const ColouredGraph& graph);

}  // namespace collsim::workload
