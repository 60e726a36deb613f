#pragma once

// Tables that only a page needs. Each stays small, however large the job is.

#include "collsim/calibration/compare.hpp"
#include "collsim/report/report.hpp"
#include "collsim/simulator/step/step.hpp"

namespace collsim {

using Figures = std::vector<Table>;

/// The title of each run, and how many of the comparison's points it has.
Table series_figure(const Comparison& comparison);

/// Measured beside predicted curves, for a report that has none of its own.
Figures comparison_figures(const Comparison& comparison);

Figures fit_figures(const Comparison& before, const Comparison& after);

/// The devices and links of each kind of node.
Figures node_figures(const Topology& topology);

/// The busiest node, and for how long links are busy.
Figures load_figures(const LinkLoads& loads);

/// The critical path, and what some ranks do over time.
Figures timeline_figures(const Step& step);

/// The timeline, the links' load, and the leading rows of the step's longest tables.
Figures step_figures(const Step& step, const Report& report);

}  // namespace collsim
