#pragma once

#include <functional>
#include <map>

#include <nccl.h>

#include "collsim/replay/worker/backend.hpp"
#include "nccl/gpu.hpp"

namespace collsim::replay {

/// NCCL's version as the loaded library states it, such as 22809.
int nccl_version();
std::string make_nccl_id();

/// A process's NCCL communicators, and every call on them.
///
/// The control communicator is non-blocking, so that the first contact between ranks can be broken
/// off. The timed ones block, as most programs' do: NCCL starts a thread for each call on a
/// non-blocking one, which would be measured. NCCL_COMM_BLOCKING overrides both, so any call here
/// may be left in progress.
class Communicators {
 public:
  Communicators(const std::vector<Gpu>& gpus, Heartbeat& heartbeat)
      : gpus_(gpus), heartbeat_(heartbeat) {}

  void add(int first_rank, const NewCommunicator& communicator);

  /// Returns once the kernels are on their streams: the batches' own, or else each GPU's first.
  void issue(std::span<const Batch> step, bool on_own_streams);
  /// Issues a call of all the job's ranks.
  void issue_barrier();
  /// Issues a byte between each pair that the script has. NCCL would otherwise connect them at
  /// their first message, and block a host that other ranks may be waiting for.
  void connect_pairs(const Script& script);

  /// Waits without blocking, so that an asynchronous error or an abort ends the wait.
  void wait_for(cudaEvent_t event);

  /// Graphs that hold their calls must be destroyed before either.
  void close();
  void abort();

 private:
  ncclComm_t handle(int communicator, int rank) const { return handles_.at({communicator, rank}); }
  void call(const Transfer& transfer, int rank, cudaStream_t stream) const;
  void issue_barrier_of_sends();
  /// Makes `calls` as one group, and returns when none is in progress.
  void in_group(const std::function<void()>& calls);
  /// Raises any communicator's error. True if one is still in progress.
  bool poll();

  const std::vector<Gpu>& gpus_;
  Heartbeat& heartbeat_;
  int first_rank_ = 0;
  int job_ranks_ = 0;
  std::map<std::pair<int, int>, ncclComm_t> handles_;  ///< by communicator and rank
};

}  // namespace collsim::replay
