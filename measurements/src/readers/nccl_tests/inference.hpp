#pragma once

#include <span>

#include "readers/nccl_tests/job.hpp"

namespace collsim::readers {

/// Completes the collective and ranks that `run` states from the rows of its sweep.
/// Where the two disagree, the rows win, with a warning: labels are often pasted wrongly.
void infer_collective_and_ranks(std::span<const ResultRow> rows, Run& run, Warnings& warnings);

}  // namespace collsim::readers
