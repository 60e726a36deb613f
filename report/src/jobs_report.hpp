#pragma once

#include "collsim/report/report.hpp"
#include "collsim/simulator/simulator.hpp"

namespace collsim {

/// Adds each job's slowdown to a report, if there are jobs.
void add_jobs(Report& report, std::span<const JobShare> jobs);

}  // namespace collsim
