#include "readers/rank_writer.hpp"

#include <set>

namespace collsim::traces {

int RankWriter::stream(const std::string& name, bool is_host) {
  const auto [found, is_new] = streams_.try_emplace(name, streams_.size());
  if (is_new) rank_.program.streams.push_back({name, is_host});
  return found->second;
}

int RankWriter::group(const RecordedGroup& group) {
  const auto [found, is_new] = groups_.try_emplace(group.name, groups_.size());
  if (is_new) rank_.groups.push_back(group);
  return found->second;
}

int RankWriter::peer_stream(const Operation& operation) {
  return stream(fmt::format("group {} {} {}", operation.communication.group,
                            operation.kind == OperationKind::send ? "to" : "from",
                            operation.communication.peer));
}

int RankWriter::add(Operation operation) {
  rank_.program.operations.push_back(std::move(operation));
  return static_cast<int>(rank_.program.operations.size()) - 1;
}

void RankWriter::fit_rank_to_groups(Recording& recording) {
  std::optional<std::set<int>> common;
  for (const RecordedGroup& group : rank_.groups) {
    if (group.ranks.empty()) continue;
    std::set<int> kept;
    for (const int member : group.ranks) {
      if (!common || common->contains(member)) kept.insert(member);
    }
    common = std::move(kept);
  }
  if (!common || common->empty() || common->contains(rank_.rank)) return;
  rank_.rank = *common->begin();
  ++recording.notes
        ["files whose name does not end in their rank, given the first rank in all of their "
         "groups"];
}

std::optional<int> RankWriter::add_pause(int waiting, Seconds start) {
  constexpr Seconds back_to_back = microseconds(5);
  const auto own = stream_ends_.find(waiting);
  const Seconds own_end = own == stream_ends_.end() ? Seconds{} : own->second;
  if (start <= own_end) return std::nullopt;
  auto cause = ended_.upper_bound(start);
  // So short a pause is the stream's own, whatever else happened to end in it.
  if (own != stream_ends_.end() && start - own_end < back_to_back) {
    cause = ended_.upper_bound(own_end);
  }
  Operation pause{.name = "pause", .duration = start, .start = Seconds{}};
  if (cause != ended_.begin()) {
    --cause;
    const auto [first, count] = cause->second;
    for (int i = first; i < first + count; ++i) pause.after.push_back(i);
    pause.start = cause->first;
    pause.duration = start - cause->first;
  }
  pause.stream = stream("before " + rank_.program.streams[waiting].name, true);
  return add(std::move(pause));
}

void RankWriter::add_timed(std::span<Operation> operations, Seconds start, Seconds end) {
  const int on = operations.front().stream;
  const auto pause = add_pause(on, start);
  ended_[end] = {rank_.program.operations.size(), operations.size()};
  stream_ends_[on] = std::max(stream_ends_[on], end);
  for (Operation& operation : operations) {
    if (pause) operation.after.push_back(*pause);
    operation.start = start;
    // One duration says nothing of each of several calls.
    if (operations.size() == 1) operation.duration = end - start;
    add(std::move(operation));
  }
}

}  // namespace collsim::traces
