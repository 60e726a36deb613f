#include "readers/formats.hpp"

namespace collsim::traces {

std::span<const Format* const> formats() {
  // Where a folder mixes formats, the first here is read: those that say most come first.
  static const std::vector<const Format*> all{
      &native,          &capture_index, &capture_log, &kineto,       &execution_trace,
      &nsight,          &chakra,        &ascend,      &ascend_table, &nccl_inspector,
      &flight_recorder, &nccl_log,      &simai,       &aicb};
  return all;
}

}  // namespace collsim::traces
