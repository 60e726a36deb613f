#pragma once

#include "collsim/traces/readers/recording.hpp"

namespace collsim::traces::nccl_log_reader {

struct Process {
  std::string host;
  int pid = 0;

  friend auto operator<=>(const Process&, const Process&) = default;
};

struct LoggedCommunicator {
  int process = 0;  ///< an index into the log's
  int device = 0;
  int size = 0;
  int place = -1;
  std::string id;      ///< the same in every member's process; empty if it was not logged
  std::string stream;  ///< of its first call
};

struct LoggedCall {
  Operation operation;  ///< with the size that the line gives
  int line = 0;
  int communicator = -1;  ///< a tuning line names none
  int process = 0;
  int device = 0;
  bool is_sized_by_piece = false;
  std::uint64_t launch = 0;  ///< opCount
};

/// The complete records of a log, in its order.
struct LogRecords {
  std::string version;
  std::vector<Process> processes;
  std::vector<LoggedCommunicator> communicators;
  std::vector<LoggedCall> calls;
  std::vector<LoggedCall> tunings;
  /// By process and device, from the banner of nccl-tests.
  std::map<std::pair<int, int>, int> banner_ranks;
  bool is_torn = false;
  std::map<std::string, std::int64_t> notes;
};

LogRecords scan_log(const std::string& path, std::string_view text);

}  // namespace collsim::traces::nccl_log_reader
