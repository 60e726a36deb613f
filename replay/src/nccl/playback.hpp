#pragma once

#include "nccl/communicators.hpp"

namespace collsim::replay {

/// A script on CUDA streams, with the events that order and time it.
class Playback {
 public:
  /// With `chains_calls`, each GPU's calls wait for its previous ones, whatever their streams.
  Playback(const Script& script, std::vector<Gpu>& gpus, Communicators& communicators,
           Heartbeat& heartbeat, bool chains_calls);
  Playback(const Playback&) = delete;
  Playback& operator=(const Playback&) = delete;
  ~Playback();

  Timings run(const RunOptions& options);

 private:
  struct Marks {
    std::vector<int> after;
    cudaEvent_t start = nullptr;  ///< of communication
    cudaEvent_t end = nullptr;
    /// Takes the place of `end` for what waits in a graph, where a timed event makes no edge.
    cudaEvent_t link = nullptr;
  };

  Marks& marks_of(const Batch& batch) { return marks_[&batch - script_.batches.data()]; }
  void chain_calls();

  void issue(const RunOptions& options);
  void issue_step(std::span<const Batch> step, const RunOptions& options);
  void wait_for_step(std::span<const Batch> step, const RunOptions& options);

  void capture(const RunOptions& options);
  void launch_graphs();
  void destroy_graphs();

  const Script& script_;
  std::vector<Gpu>& gpus_;
  Communicators& communicators_;
  Heartbeat& heartbeat_;
  std::vector<std::span<const Batch>> steps_;
  std::vector<Marks> marks_;
  int streams_ = 1;
  std::size_t ended_steps_ = 0;
  std::vector<cudaGraphExec_t> graphs_;  ///< by rank
  RunOptions captured_;
};

}  // namespace collsim::replay
