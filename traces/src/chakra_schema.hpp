// The numbers of et_def.proto in github.com/mlcommons/chakra. A file is a run of messages, each
// behind its length: one GlobalMetadata, then Nodes.

#pragma once

#include <array>
#include <cstdint>

#include "collsim/core/collective.hpp"

namespace collsim::chakra_schema {

// protozero takes the number of a field as an enumeration of 32 bits.
// NOLINTBEGIN(performance-enum-size)
enum class MetadataField : std::uint32_t { version = 1, attribute = 2 };

enum class NodeField : std::uint32_t {
  id = 1,
  name = 2,
  type = 3,
  control_dependencies = 4,
  data_dependencies = 5,
  duration_us = 7,
  inputs = 8,
  attribute = 10,
};

enum class InputsField : std::uint32_t { values = 1 };

enum class AttributeField : std::uint32_t {
  name = 1,
  int32 = 7,
  int64 = 9,
  uint32 = 11,
  uint64 = 13,
  sint32 = 15,
  sint64 = 17,
  fixed32 = 19,
  fixed64 = 21,
  sfixed32 = 23,
  sfixed64 = 25,
  boolean = 27,
  string = 29,
};
// NOLINTEND(performance-enum-size)

enum class NodeType : std::uint8_t {
  invalid,
  metadata,
  load,
  store,
  compute,
  send,
  receive,
  collective,
};

/// By the attribute comm_type. The second reduce-scatter is MPI's "block" one.
inline constexpr std::array collectives{
    Collective::all_reduce, Collective::reduce,         Collective::all_gather,
    Collective::gather,     Collective::scatter,        Collective::broadcast,
    Collective::alltoall,   Collective::reduce_scatter, Collective::reduce_scatter};
inline constexpr int barrier = 9;

/// Attributes that only collsim reads. They keep what Chakra has no place for, and what had to be
/// changed so that ASTRA-sim runs the file.
namespace own {
// Of the file.
inline constexpr const char* note = "collsim_note";
inline constexpr const char* ranks = "collsim_ranks";
inline constexpr const char* groups = "collsim_groups";  ///< JSON, as PyTorch lists its groups
inline constexpr const char* is_unrecorded = "collsim_unrecorded";
// Of a node.
inline constexpr const char* node_type = "collsim_node_type";
inline constexpr const char* is_on_host = "collsim_is_cpu_op";
inline constexpr const char* is_added = "collsim_added";
inline constexpr const char* comm_type = "collsim_comm_type";
inline constexpr const char* size = "collsim_size";  ///< nccl-tests' size, or -1 if it is unknown
inline constexpr const char* data_type = "collsim_dtype";
inline constexpr const char* root = "collsim_root";
inline constexpr const char* splits = "collsim_splits";
inline constexpr const char* joins_next = "collsim_joins_next";
inline constexpr const char* added_dependency = "collsim_added_dependency";
}  // namespace own

/// comm_size is the input of a call, which for these is one rank's piece.
constexpr bool is_sized_by_piece(Collective collective) {
  return collective == Collective::all_gather || collective == Collective::gather;
}

}  // namespace collsim::chakra_schema
