#pragma once

#include "engine/engine.hpp"
#include "step/folding.hpp"

namespace collsim::workload {

/// Puts a step's calls, and its neighbours', on the engine. A call is one activity, with its time
/// alone as its shortest and its loads as its demands. It changes these with each epoch.
class CallActivities {
 public:
  CallActivities(const Folding& folding, const std::deque<Epoch>& epochs, Engine& engine)
      : folding_(folding), epochs_(epochs), engine_(engine) {}

  /// Adds each call of some alike communicators in order, and to the step.
  void add_calls(int comms, Step& step);

  /// Comes after all calls.
  void add_neighbours();
  /// The mean time of each neighbour's call, once the engine has run for `length`.
  std::vector<JobShare> neighbour_shares(Seconds length) const;

 private:
  struct Work {
    std::vector<Demand> demands;
    double work = 1;
    double nic_bytes = 0;
  };

  Work work_of(const CallPrice& price, std::size_t epoch, int comms, double copies) const;

  const Folding& folding_;
  const std::deque<Epoch>& epochs_;
  Engine& engine_;
  /// Of the calls that cross the fabric.
  double work_ = 0;
  double nic_bytes_ = 0;
  std::vector<ActivityId> neighbours_;
};

}  // namespace collsim::workload
