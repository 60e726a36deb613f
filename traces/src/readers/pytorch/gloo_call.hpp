// Gloo writes no `record_param_comms`. What it was asked to do is in the arguments of the operators
// such as `c10d::allreduce_`, which profiles and execution traces both record.
#pragma once

#include <span>

#include "readers/pytorch/torch_call.hpp"

namespace collsim::traces {

inline constexpr std::string_view gloo_note =
    "calls through Gloo, which is not modelled: predictions are for the system's library";

struct OperatorArgument {
  std::vector<std::int64_t> elements;  ///< of each tensor in it
  std::vector<std::int64_t> numbers;   ///< a whole number, or a list of them
};

/// The call that an operator of `c10d::` makes, if any. It has a size only if `type` is known.
std::optional<TorchCall> c10d_call(std::string_view name,
                                   std::span<const OperatorArgument> arguments,
                                   std::optional<DataType> type, const RecordedGroup& group);

/// The group of all ranks. No operator names its group, so a rank that has others is refused.
RecordedGroup only_gloo_group(const std::string& path,
                              const std::map<std::string, RecordedGroup>& groups, int world_size);

}  // namespace collsim::traces
