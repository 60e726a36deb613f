#pragma once

#include "collsim/simulator/workload/parties.hpp"

namespace collsim::workload {

/// Which parties and links stand for others. If ranks run one program, with parties that are alike
/// and load alike links alike, fair sharing gives them all the same times, so one is simulated.
struct Folding {
  std::vector<const Party*> parties;  ///< the first of each of the step's alike parties
  std::vector<int> class_of_link;     ///< -1 if nothing crosses it
  std::vector<double> capacities;     ///< of each class's links together
};

/// Also fills in the step's alike ranks and parties. Without `folds`, nothing is alike.
Folding fold(std::span<const Party> parties, const CallPricer& pricer, bool folds, Step& step);

}  // namespace collsim::workload
