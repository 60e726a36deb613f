#pragma once

#include "collsim/traces/readers/recording.hpp"

namespace collsim::traces {

/// After decompression. simdjson reads nothing longer.
inline constexpr Bytes largest_trace_file = 4 * GiB - 1;

/// Reads a file, through gzip if it is compressed. The path "-" is standard input.
TraceFile load_trace_file(const std::string& path);

/// Reads no more than `TraceFile::head()` gives, or as much of that as is intact.
TraceFile load_head(const std::string& path, Bytes size = TraceFile::head_size);

/// For a message on a damaged file: the rank and last operation that its intact part names in
/// JSON, as " (rank 3, after 'aten::mm')", or nothing.
std::string describe_reached(std::string_view intact);

}  // namespace collsim::traces
