#pragma once

#include "collsim/calibration/setup.hpp"
#include "collsim/replay/result.hpp"
#include "collsim/simulator/step/step.hpp"

namespace collsim {

/// The system for a trace whose job has `ranks`. Its nodes, their GPUs and its library are the
/// trace's, unless the setup says otherwise.
System system_for_trace(const Setup& setup, const Trace& trace, int ranks, Warnings& warnings);

Step simulate_step(const Trace& trace, const Setup& setup, const Profile& profile,
                   const StepOptions& options, Warnings& warnings);

/// The setup, with the settings that a replay's job had.
Setup as_run_by(const replay::JobShape& job, Setup setup);

/// Spreads a workload that states no number of ranks over the system. Other traces stay as they
/// are.
void fill_system(Trace& trace, const Setup& setup, Warnings& warnings);

}  // namespace collsim
