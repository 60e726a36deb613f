#pragma once

#include <memory>
#include <span>

#include "collsim/calibration/setup.hpp"

namespace collsim {

/// A run with the system that it was measured on. Every sample has bytes, and can be simulated.
struct Series {
  Run run;
  Collective collective;
  System system;
  std::shared_ptr<const Simulator> simulator;

  Call call(const Sample& sample) const {
    return {collective, sample.size, run.data_type.value_or(DataType::float32), run.root};
  }
  Timing timing() const { return run.is_kernel_time ? Timing::device : Timing::period; }
  Location where(const Sample& sample) const { return {run.where.file, sample.line}; }

  /// As in "all_reduce on 2 x 8 GPUs, nccl@2.27".
  std::string title() const;
};

/// Puts each run on its system. Rows of size 0 and runs that the system cannot make are left out
/// with a warning, unless that leaves nothing.
std::vector<Series> place_runs(std::vector<Run> runs, const Setup& setup, Warnings& warnings);

/// Every run in the files. An empty `format` is told from the content.
std::vector<Run> read_runs(std::span<const std::string> paths, std::string_view format,
                           Warnings& warnings);

}  // namespace collsim
