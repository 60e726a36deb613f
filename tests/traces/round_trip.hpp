#pragma once

#include "collsim/traces/native.hpp"
#include "traces/format_support.hpp"

namespace collsim::format_tests {

/// Each rank must do in the native file just what it did before.
inline void expect_round_trip(const Trace& trace, const std::string& folder) {
  const std::string path = folder + "/round-trip.json";
  write_file(path, write_trace(trace));
  const Trace again = trace_at(path);
  std::filesystem::remove(path);
  const auto header = [](const Trace& one) {
    return std::tie(one.ranks, one.gpus_per_node, one.library, one.is_captured, one.notes,
                    one.groups);
  };
  const auto body = [](const Program& one) {
    return std::tie(one.start, one.measured_step, one.streams, one.operations);
  };
  ASSERT_TRUE(header(trace) == header(again));
  const std::vector<int> before = programs_by_rank(trace);
  const std::vector<int> after = programs_by_rank(again);
  std::map<int, int> checked{{-1, -1}};
  for (int rank = 0; rank < trace.ranks; ++rank) {
    const auto [pair, is_new] = checked.emplace(before[rank], after[rank]);
    ASSERT_EQ(pair->second, after[rank]) << "rank " << rank;
    ASSERT_TRUE(!is_new ||
                body(trace.programs[before[rank]]) == body(again.programs.at(after[rank])))
        << "rank " << rank;
  }
}

}  // namespace collsim::format_tests
