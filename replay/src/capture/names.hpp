// What `collsim capture` and its plugins agree on.
#pragma once

namespace collsim::capture {

inline constexpr const char* folder_variable = "COLLSIM_CAPTURE_DIR";
/// The most bytes in one process's log.
inline constexpr const char* limit_variable = "COLLSIM_CAPTURE_LIMIT";
/// 1 if calls are timed even where that slows a CUDA graph.
inline constexpr const char* graphs_variable = "COLLSIM_CAPTURE_TIME_GRAPHS";

inline constexpr const char* log_extension = ".capture";

}  // namespace collsim::capture
