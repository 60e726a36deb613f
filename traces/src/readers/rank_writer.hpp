#pragma once

#include <map>
#include <span>

#include "readers/record_values.hpp"

namespace collsim::traces {

/// Builds one rank's recording from streams and groups that are known by name.
class RankWriter {
 public:
  explicit RankWriter(std::string file) { rank_.program.file = std::move(file); }

  int stream(const std::string& name, bool is_host = false);
  /// The first mention of a name defines the group.
  int group(const RecordedGroup& group);
  /// A stream for the sends to one peer, or the receives from it. Where a format does not say which
  /// of them were issued together, any stricter order could make up a deadlock.
  int peer_stream(const Operation& operation);

  int add(Operation operation);

  /// Adds what ran on one stream from `start` to `end`, in the order of starts. The source names no
  /// dependency, so a pause is taken to follow whatever ended last before `start`.
  void add_timed(std::span<Operation> operations, Seconds start, Seconds end);

  /// For a rank that only its file's name gives: if that is not in all of its groups, takes the
  /// first that is.
  void fit_rank_to_groups(Recording& recording);

  RecordedRank& rank() { return rank_; }

 private:
  std::optional<int> add_pause(int stream, Seconds start);

  RecordedRank rank_;
  std::map<std::string, int> streams_;
  std::map<std::string, int> groups_;
  /// The first operation and the number of those that ended at a time.
  std::map<Seconds, std::pair<int, int>> ended_;
  std::map<int, Seconds> stream_ends_;
};

}  // namespace collsim::traces
