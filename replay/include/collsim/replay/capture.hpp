#pragma once

#include <string>
#include <vector>

#include "collsim/core/error.hpp"
#include "collsim/core/units.hpp"

namespace collsim {

struct CaptureRequest {
  std::string folder;
  std::vector<std::string> command;
  /// "nccl" or "mpi". Without one, each whose plugin was built is recorded.
  std::string library;
  Bytes limit = GiB;  ///< of each process's log
  bool overwrites = false;
  /// Has NCCL report every replay of a CUDA graph's calls, with times, which slows the graph.
  bool times_graphs = false;
  /// The command's standard output goes to standard error, which leaves the former to the caller.
  bool output_goes_to_errors = false;
  /// Where the plugins are, if not beside the running program.
  std::string plugins;
};

/// What one library's processes left.
struct CapturedLogs {
  std::string library;
  int processes = 0;
  Bytes bytes = 0;
};

struct Capture {
  int status = 0;  ///< the command's, or 128 more than the signal that ended it
  std::vector<CapturedLogs> logs;
};

/// Runs the command with the plugins in its environment, and waits for it.
Capture run_captured(const CaptureRequest& request, Warnings& warnings);

/// Whether this process is one of a launcher's ranks, as in `mpirun collsim capture`.
bool is_launched_rank();

/// Replaces this process by the command, so that nothing stands between it and its launcher.
[[noreturn]] void become_captured(const CaptureRequest& request);

}  // namespace collsim
