#include "readers/pytorch/gloo_call.hpp"

#include "collsim/core/text.hpp"
#include "collsim/traces/calls.hpp"

namespace collsim::traces {

std::optional<TorchCall> c10d_call(std::string_view name,
                                   std::span<const OperatorArgument> arguments,
                                   std::optional<DataType> type, const RecordedGroup& group) {
  auto call = name.starts_with("c10d::") ? torch_call_named(name) : std::nullopt;
  if (!call) return std::nullopt;
  call->group = group;
  if (call->kind == OperationKind::barrier) return call;
  const auto argument = [&](std::size_t index) {
    return index < arguments.size() ? arguments[index] : OperatorArgument();
  };
  const auto bytes_in = [&](std::size_t index) {
    std::optional<Bytes> total;
    if (!type) return total;
    for (const std::int64_t count : argument(index).elements) {
      total = checked_size(total.value_or(0) + checked_size(count, size_of(*type)), 1);
    }
    return total;
  };
  using enum Collective;
  const Collective collective = call->collective;
  // The others take their output, and then their input.
  const bool is_in_place = call->is_pairwise() || collective == all_reduce ||
                           collective == broadcast || collective == reduce;
  call->data_type = type.value_or(call->data_type);
  call->output = bytes_in(0);
  call->input = bytes_in(is_in_place ? 0 : 1);
  // A profile leaves out the shapes in a list of lists.
  if (collective == reduce_scatter && !call->input && call->output && group.size > 0) {
    call->input = checked_size(*call->output, group.size);
  }
  if (collective == alltoall) {
    call->splits = contains(name, "base") ? argument(4).numbers : argument(1).elements;
  }
  if ((call->is_pairwise() || has_root(collective)) && !contains(name, "any_source")) {
    const auto peer = argument(call->is_pairwise() || collective == broadcast ? 2 : 3).numbers;
    if (peer.size() == 1) call->peer = torch_rank(peer.front());
  }
  return call;
}

RecordedGroup only_gloo_group(const std::string& path,
                              const std::map<std::string, RecordedGroup>& groups, int world_size) {
  for (const auto& [name, group] : groups) {
    if (group.size >= world_size) continue;
    throw InputError(
        "{}: Gloo does not record a call's group here, and the group {} has only {} of the {} "
        "ranks. Give the job's Flight Recorder dumps, which do",
        path, quote(name), group.size, world_size);
  }
  return {.name = "0", .ranks = spaced_ranks(0, 1, world_size), .size = world_size};
}

}  // namespace collsim::traces
