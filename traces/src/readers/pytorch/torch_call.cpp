#include "readers/pytorch/torch_call.hpp"

#include <algorithm>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "matching/splits.hpp"

namespace collsim::traces {
namespace {

/// The whole buffer of an all-gather, if both of its sides show it. The sides are swapped in the
/// profiles of nccl2 and torchcomms, and the members' pieces may differ.
std::optional<Bytes> gathered_size(const TorchCall& call) {
  if (call.collective != Collective::all_gather || !call.input || !call.output) return std::nullopt;
  if (!call.is_uneven && (*call.output == 0 || *call.output == *call.input)) return std::nullopt;
  return std::max(*call.input, *call.output);
}

int index_of_torch_group(const RecordedGroup& group, std::vector<RecordedGroup>& groups) {
  const auto found = std::ranges::find_if(groups, [&](const RecordedGroup& known) {
    return known.name == group.name && known.size == group.size && known.ranks == group.ranks;
  });
  if (found != groups.end()) return static_cast<int>(found - groups.begin());
  groups.push_back(group);
  return static_cast<int>(groups.size()) - 1;
}

}  // namespace

std::optional<TorchCall> torch_call_named(std::string_view name) {
  using enum Collective;
  const std::string key = folded(name);
  if (contains(key, "barrier")) return TorchCall{.kind = OperationKind::barrier};
  // Longer names come before those that they hold.
  for (const Collective collective :
       {reduce_scatter, all_reduce, all_gather, alltoall, broadcast, reduce, gather, scatter}) {
    if (contains(key, folded(name_of(collective)))) {
      return TorchCall{.collective = collective,
                       .is_uneven = contains(key, folded(name_of(collective)) + "v")};
    }
  }
  if (contains(key, "send") == contains(key, "recv")) return std::nullopt;
  return TorchCall{.kind = contains(key, "send") ? OperationKind::send : OperationKind::receive};
}

bool names_gpu_backend(std::string_view name) {
  static const RE2 backend(R"((?i)^[a-z]ccl[\w-]*:)");
  return RE2::PartialMatch(name, backend);
}

std::optional<DataType> torch_data_type(std::string_view name) {
  using enum DataType;
  static const std::vector<Named<DataType>> by_part{{"complexfloat", float64},
                                                    {"bfloat16", bfloat16},
                                                    {"float8", float8},
                                                    {"float4", float8},
                                                    {"half", float16},
                                                    {"short", float16},
                                                    {"int16", float16},
                                                    {"double", float64},
                                                    {"float", float32},
                                                    {"long", int64},
                                                    {"int64", int64},
                                                    {"char", int8},
                                                    {"byte", int8},
                                                    {"bool", int8},
                                                    {"int8", int8},
                                                    {"int", int32}};
  const std::string key = folded(name);
  if (contains(key, "complexdouble") || contains(key, "list")) return std::nullopt;
  for (const auto& [part, type] : by_part) {
    if (contains(key, part)) return type;
  }
  return std::nullopt;
}

int torch_rank(std::int64_t rank) {
  return parse_count(std::to_string(rank), "a rank or a group's size", 0, most_trace_ranks);
}

std::vector<int> spaced_ranks(std::int64_t first, std::int64_t stride, int size) {
  std::vector<int> ranks;
  if (first < 0 || stride <= 0) return ranks;
  torch_rank(torch_rank(first) + std::int64_t{torch_rank(stride)} * std::max(size - 1, 0));
  for (int place = 0; place < size; ++place)
    ranks.push_back(static_cast<int>(first + place * stride));
  return ranks;
}

std::map<std::string, RecordedGroup> torch_groups(std::optional<JsonElement> list) {
  std::map<std::string, RecordedGroup> groups;
  for (const JsonElement entry : items_of(list)) {
    RecordedGroup group{.name = std::string(string_in(entry, "pg_name"))};
    for (const JsonElement rank : items_of(member_of(entry, "ranks"))) {
      group.ranks.push_back(torch_rank(integer_of(rank).value_or(-1)));
    }
    group.size = torch_rank(
        integer_in(entry, "pg_size")
            .value_or(integer_in(entry, "group_size").value_or(std::ssize(group.ranks))));
    // The group of everyone lists no one.
    if (group.ranks.empty()) group.ranks = spaced_ranks(0, 1, group.size);
    groups[group.name] = group;
  }
  return groups;
}

void add_torch_call(const TorchCall& call, Operation operation, Recording& recording) {
  RecordedRank& rank = recording.ranks.front();
  const int index = static_cast<int>(rank.program.operations.size());
  const bool is_collective = call.kind == OperationKind::collective;
  // All have one piece on the other side of a scatter, which only its root has an input for.
  const bool is_scatter = is_collective && call.collective == Collective::scatter;
  const bool gathers = is_collective && (call.collective == Collective::all_gather ||
                                         call.collective == Collective::gather);
  const std::optional<Bytes> gathered = gathers ? gathered_size(call) : std::nullopt;
  if (is_scatter || (gathers && !gathered)) rank.sized_by_piece.push_back(index);
  if (call.sequence && !call.is_pairwise()) rank.sequences[index] = *call.sequence;
  operation.kind = call.kind;
  Communication& communication = operation.communication;
  communication.group = index_of_torch_group(call.group, rank.groups);
  communication.collective = call.collective;
  communication.data_type = call.data_type;
  communication.peer = call.peer.value_or(0);
  if (call.kind != OperationKind::barrier) {
    communication.size = is_scatter ? call.output : call.input;
    if (gathered) communication.size = gathered;
    if (!communication.size) ++recording.notes["calls whose size is not recorded"];
  }
  if (is_collective && call.collective == Collective::alltoall && call.input) {
    communication.splits = splits_in_proportion(call.splits, *call.input);
    // nccl2 and torchcomms give one split, which is the whole tensor.
    if (call.splits.size() < 2 && call.output) rank.received[index] = *call.output;
  }
  if (call.group.size == 0) ++recording.notes["calls that name no group, taken to span all ranks"];
  recording.records[record_name(operation)].add(
      call.input, communication.joins_next ? std::nullopt : operation.duration);
  rank.program.operations.push_back(std::move(operation));
}

}  // namespace collsim::traces
