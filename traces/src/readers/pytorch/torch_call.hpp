#pragma once

#include <map>

#include "readers/json_text.hpp"
#include "readers/record_values.hpp"

namespace collsim::traces {

/// What one of PyTorch's process groups says of a call.
struct TorchCall {
  OperationKind kind = OperationKind::collective;
  Collective collective = Collective::all_reduce;
  bool is_uneven = false;  ///< as all_gather_v is
  std::optional<Bytes> input;
  std::optional<Bytes> output;
  DataType data_type = DataType::float32;
  RecordedGroup group;
  std::vector<std::int64_t> splits;  ///< in rows of the input
  std::optional<int> peer;           ///< the root or the other end, as a place in the group
  std::optional<std::int64_t> sequence;

  bool is_pairwise() const { return kind == OperationKind::send || kind == OperationKind::receive; }
};

/// The call that a name such as `_allgather_base` or `nccl:all_to_all` stands for, if any.
std::optional<TorchCall> torch_call_named(std::string_view name);

/// Whether a name such as `nccl:all_reduce` is of a library for GPUs: also nccl2, nccl-lazy, ncclx
/// and rcclx, but not gloo or mpi.
bool names_gpu_backend(std::string_view name);

/// A type of the same width, from PyTorch's or C's name: `BFloat16`, `long int`, `c10::Half`.
std::optional<DataType> torch_data_type(std::string_view name);

/// Refuses a rank or a group's size that is out of range.
int torch_rank(std::int64_t rank);

/// `size` ranks from `first` on, or none if they are not evenly spaced.
std::vector<int> spaced_ranks(std::int64_t first, std::int64_t stride, int size);

/// The members of each process group by its name, from a list such as `pg_config`.
std::map<std::string, RecordedGroup> torch_groups(std::optional<JsonElement> list);

/// Makes `operation` this call, adds it to the recording's one rank, and counts it.
void add_torch_call(const TorchCall& call, Operation operation, Recording& recording);

}  // namespace collsim::traces
