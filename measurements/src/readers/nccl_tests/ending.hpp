#pragma once

#include "readers/nccl_tests/job.hpp"

namespace collsim::readers {

/// Whether the job shows its footer, or the last size that it was to run.
bool is_known_complete(const Job& job);

/// For each row, whether its data came back wrong. Where only the footer says so, any row's may
/// have.
std::vector<bool> wrong_rows_of(const Job& job);

/// How the job failed, by its messages, its rows' checks, or where its output ends.
std::optional<RunFailure> failure_of(const Job& job, const std::string& file);

}  // namespace collsim::readers
