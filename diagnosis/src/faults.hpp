#pragma once

#include <functional>
#include <string>
#include <vector>

#include "collsim/simulator/simulator.hpp"

namespace collsim {

/// One degree of a fault, as a change to a healthy system.
struct Fault {
  std::string description;  ///< completes "With ..."
  std::function<void(System&)> apply;
  /// Rates of a fallback path, which differ too much between hosts to be taken as known.
  std::vector<Parameter> loose_rates;
};

struct Cause {
  std::string name;
  std::string next_step;  ///< the test that tells it from the others
  std::vector<Fault> faults;
};

/// What can go wrong on such nodes, the commonest first.
std::vector<Cause> possible_causes(const Topology& topology, bool uses_network);

}  // namespace collsim
