#pragma once

#include "collsim/calibration/series.hpp"
#include "collsim/report/report.hpp"

namespace collsim {

Table table_of_failures(std::span<const RunFailure> failures);

/// A line for each, unbroken so that its message can be searched for.
std::string lines_of_failures(std::span<const RunFailure> failures);

/// A paragraph for each reason why runs are left out.
std::string left_out_notice(const Batch& batch);

/// Adds `device_mismatch`, `failures` and `left_out` to a report's JSON.
void add_batch_data(const Batch& batch, Report& report);

/// The same, and opens its text with them. `fate` says what became of the failed runs.
Report with_notices(const Batch& batch, std::string_view fate, Report report);

}  // namespace collsim
