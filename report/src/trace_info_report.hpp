#pragma once

#include "collsim/report/report.hpp"
#include "collsim/traces/read_trace.hpp"

namespace collsim {

/// A trace's calls, each counted once, with what was assumed and what each file held.
Report report_trace_info(const SourcedTrace& read);

}  // namespace collsim
