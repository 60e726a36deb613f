#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collsim/calibration/setup.hpp"
#include "collsim/simulator/step/step.hpp"

namespace collsim {

/// What a study times: calls of a collective, each by itself, or else a trace's step.
struct Workload {
  std::vector<Call> calls;
  std::shared_ptr<const Trace> trace;
  StepOptions step_options;

  /// How many times it yields: one for each call, or one for the step.
  std::size_t item_count() const { return trace ? 1 : calls.size(); }
};

/// The prediction for one call or step, or why there is none.
struct Evaluation {
  std::optional<Seconds> time;
  std::string failure;
  /// Of a call: what `simulate` names. Of a step: its busiest link.
  std::string bottleneck;

  std::string algorithm;  ///< these four are a call's
  std::string protocol;
  int channels = 0;
  Rate bus_bandwidth;

  Seconds exposed{};  ///< a step's communication, on the average rank

  friend bool operator==(const Evaluation&, const Evaluation&) = default;
};

/// Refuses a workload with nothing in it, or one whose time no change of hardware could move.
void check_workload(const Workload& workload);

/// A trace settles what the setup leaves open.
System system_for(const Setup& setup, const Workload& workload, Warnings& warnings);

/// One evaluation for each item. What this system cannot run is a failure there, not an error.
std::vector<Evaluation> evaluate(const System& system, const Workload& workload,
                                 const Profile& profile, Warnings& warnings);

/// The same, with a trace that states no number of ranks spread over the system.
Workload sized_for(const Setup& setup, Workload workload, Warnings& warnings);

}  // namespace collsim
