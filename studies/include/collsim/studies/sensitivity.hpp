#pragma once

#include "collsim/studies/workload.hpp"

namespace collsim {

/// What one improvement would do to one item of a workload.
struct Improvement {
  std::string key;           ///< as in "nvlink.bandwidth"
  std::string description;   ///< as in "doubling the bandwidth of NVLink"
  bool is_combined = false;  ///< it makes several of the other improvements at once
  Evaluation evaluation;
  double saving = 0;  ///< the part of the time that it takes away
};

struct ItemSensitivity {
  Evaluation unchanged;
  double margin = 0;                      ///< the least difference that the model can tell
  std::vector<Improvement> improvements;  ///< the most saving first
};

/// Simulates the workload anew with each kind of link twice as fast, and with each latency halved.
/// The library plans anew for the changed hardware. There is one result for each item.
std::vector<ItemSensitivity> find_sensitivity(const System& system, const Workload& workload,
                                              const Profile& profile, Warnings& warnings);

}  // namespace collsim
