#pragma once

#include <limits>

#include "collsim/core/json_reader.hpp"
#include "collsim/traces/readers/recording.hpp"

namespace collsim::traces {

/// An operation from NCCL's name for it, or any other usual spelling: AllReduce, Send, irecv.
std::optional<Operation> operation_named(std::string_view name);

/// Its key in `Recording::records`.
std::string record_name(const Operation& operation);

bool is_pairwise(const Operation& operation);

/// Refuses a size that is negative or beyond the limit.
Bytes checked_size(std::int64_t count, std::int64_t factor = 1);

/// Refuses a duration that is negative or beyond the limit.
Seconds checked_time(double count, Seconds unit);

std::int64_t read_integer(const JsonValue& value, std::int64_t least,
                          std::int64_t most = std::numeric_limits<std::int64_t>::max());
Bytes read_size(const JsonValue& value, std::int64_t factor = 1);
Seconds read_time(const JsonValue& value, Seconds unit);

/// The number at the end of a file's name, before any extensions: `job.3.et.gz`, `dump_3`.
int rank_ending(const std::string& path);

inline std::string_view text_of(const TraceFile& file) {
  return file.bytes;
}

}  // namespace collsim::traces
