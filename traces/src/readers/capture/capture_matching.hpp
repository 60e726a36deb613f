#pragma once

#include "collsim/traces/readers/capture/capture_log.hpp"

namespace collsim::traces {

/// A communicator's recorded members, by place.
struct LoggedCommunicator {
  struct Member {
    CaptureLog* log;
    int group;
    std::vector<LoggedCall*> calls;  ///< those that are not dropped, in order
  };
  std::map<int, Member> members;
};

/// Each log is one rank's. They must not move or gain calls while the result is in use.
std::vector<LoggedCommunicator> logged_communicators(std::vector<CaptureLog>& logs);

/// Numbers the calls, and drops those that another recorded member has no part in, as at the end of
/// a job that died. What is left agrees, call for call.
void match_logged_calls(std::vector<CaptureLog>& logs, Recording& recording);

}  // namespace collsim::traces
