#pragma once

#include <functional>

#include "collsim/studies/axis.hpp"
#include "collsim/studies/cost.hpp"
#include "collsim/studies/shard.hpp"
#include "collsim/studies/workload.hpp"

namespace collsim {

/// A workload on every combination, or point, of the axes' values.
struct Sweep {
  Setup setup;
  std::vector<Axis> axes;
  Workload workload;
  Profile profile = shipped_profile();
  /// The setup for a value of the topology's axis, where it is more than `setup` with that topology
  /// in place of its own: with the user's changes made to it, say.
  std::function<Setup(const std::string& topology, Warnings& warnings)> setup_on;
};

struct SweepOptions {
  /// The folder in which finished points are kept, and from which they are taken up. Shards meet
  /// there. Without it, nothing is written.
  std::string journal;
  /// Whether `journal` only starts the folder's name, which then ends in the sweep's fingerprint.
  /// Such a folder is removed when a single process has finished the sweep.
  bool is_journal_temporary = false;
  Shard shard;
  /// The version of the program, so that a journal of another model is not taken up.
  std::string version;
};

struct PointResult {
  std::optional<Inventory> inventory;   ///< nothing if there is no such hardware
  std::vector<Evaluation> evaluations;  ///< for each item of the workload
  Warnings warnings;

  friend bool operator==(const PointResult&, const PointResult&) = default;
};

struct SweepResult {
  /// In the order of coordinates_of(). Empty in a shard that does not merge.
  std::vector<PointResult> points;
  /// For each item of the workload, within what fraction two times are tied.
  std::vector<double> margins;

  std::string journal;        ///< the folder, if it is still there
  std::size_t resumed = 0;    ///< points that the journal held at the start
  std::size_t simulated = 0;  ///< points that this process simulated
};

/// Uses every core. The points are the same for any number of threads, shards and interruptions.
/// A point that cannot run has its reason in its evaluations; it is an error only if none can.
SweepResult run_sweep(const Sweep& sweep, const SweepOptions& options, Warnings& warnings);

}  // namespace collsim
