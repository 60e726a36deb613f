#pragma once

#include <span>

#include "collsim/traces/readers/recording.hpp"

namespace collsim::traces {

extern const Format native;
extern const Format capture_index;
extern const Format capture_log;
extern const Format kineto;
extern const Format execution_trace;
extern const Format nsight;
extern const Format chakra;
extern const Format ascend;
extern const Format ascend_table;
extern const Format nccl_inspector;
extern const Format flight_recorder;
extern const Format nccl_log;
extern const Format simai;
extern const Format aicb;

/// Every format. A file is of the first that recognises it.
std::span<const Format* const> formats();

}  // namespace collsim::traces
