#pragma once

#include "collsim/traces/readers/capture/capture_log.hpp"

namespace collsim::traces {

/// A thread is a stream, and what it does outside MPI is compute.
RecordedRank rank_of_mpi_log(const CaptureLog& log);

/// One log for each GPU in place of one for each process, with whole sizes and all-to-alls.
std::vector<CaptureLog> logs_by_gpu(std::vector<CaptureLog> processes, Recording& recording);

/// A communicator is a stream, and the pauses between calls stand for all else.
RecordedRank rank_of_nccl_log(const CaptureLog& log);

}  // namespace collsim::traces
