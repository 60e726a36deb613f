#include "nccl/communicators.hpp"

#include <cstdlib>
#include <cstring>
#include <set>
#include <thread>

namespace collsim::replay {
namespace {

void check_nccl(ncclResult_t code, const char* function) {
  if (code == ncclSuccess || code == ncclInProgress) return;
  const std::string_view detail = ncclGetLastError(nullptr);
  throw RuntimeFailure(fmt::format("{}: {}{}{}", function, ncclGetErrorString(code),
                                   detail.empty() ? "" : ": ", detail));
}

ncclDataType_t nccl_type_of(const Transfer& transfer) {
  switch (transfer.data_type) {
    case DataType::int8:
      return ncclInt8;
    case DataType::int32:
      return ncclInt32;
    case DataType::int64:
      return ncclInt64;
    case DataType::float16:
      return ncclFloat16;
    case DataType::bfloat16:
      return ncclBfloat16;
    case DataType::float32:
      return ncclFloat32;
    case DataType::float64:
      return ncclFloat64;
    case DataType::float8:
      break;
  }
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 24, 0)
  if (!transfer.sums_integers) return ncclFloat8e4m3;
#endif
  return ncclUint8;
}

}  // namespace

int nccl_version() {
  int version = 0;
  check_nccl(ncclGetVersion(&version), "ncclGetVersion");
  return version;
}

std::string make_nccl_id() {
  ncclUniqueId id{};
  check_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId");
  return {id.internal, sizeof id.internal};
}

void Communicators::add(int first_rank, const NewCommunicator& communicator) {
  ncclUniqueId id{};
  ensure(communicator.id.size() == sizeof id.internal, "a communicator's id has NCCL's size");
  std::memcpy(id.internal, communicator.id.data(), sizeof id.internal);
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = communicator.index == control_communicator ? 0 : 1;
  const auto members = static_cast<int>(communicator.ranks.size());
  if (communicator.index == control_communicator) {
    first_rank_ = first_rank;
    job_ranks_ = members;
  }
  in_group([&] {
    for (int place = 0; place < members; ++place) {
      const int rank = communicator.ranks[place] - first_rank;
      if (rank < 0 || rank >= std::ssize(gpus_)) continue;
      gpus_[rank].select();
      check_nccl(ncclCommInitRankConfig(&handles_[{communicator.index, rank}], members, id, place,
                                        &config),
                 "ncclCommInitRankConfig");
    }
  });
}

void Communicators::call(const Transfer& transfer, int rank, cudaStream_t stream) const {
  ncclComm_t own = handle(transfer.communicator, rank);
  std::byte* buffer = gpus_[rank].buffer();
  const void* in = buffer + transfer.send_offset;
  void* out = buffer + transfer.receive_offset;
  const ncclDataType_t type = nccl_type_of(transfer);
  const Bytes width = size_of(transfer.data_type);
  const std::size_t count = transfer.piece / width;
  const int root = transfer.peer;
  if (transfer.is(Collective::all_reduce) || transfer.kind == OperationKind::barrier) {
    check_nccl(ncclAllReduce(in, out, count, type, ncclSum, own, stream), "ncclAllReduce");
  } else if (transfer.is(Collective::all_gather)) {
    check_nccl(ncclAllGather(in, out, count, type, own, stream), "ncclAllGather");
  } else if (transfer.is(Collective::reduce_scatter)) {
    check_nccl(ncclReduceScatter(in, out, count, type, ncclSum, own, stream), "ncclReduceScatter");
  } else if (transfer.is(Collective::broadcast)) {
    check_nccl(ncclBroadcast(in, out, count, type, root, own, stream), "ncclBroadcast");
  } else if (transfer.is(Collective::reduce)) {
    check_nccl(ncclReduce(in, out, count, type, ncclSum, root, own, stream), "ncclReduce");
  } else {
    // NCCL's own all-to-all, gather and scatter (2.28) come down to the same sends and receives.
    for (const Message& message : messages_of(transfer)) {
      if (message.size == 0) continue;
      void* at = buffer + message.offset;
      const std::size_t length = message.size / width;
      if (message.is_send) {
        check_nccl(ncclSend(at, length, type, message.peer, own, stream), "ncclSend");
      } else {
        check_nccl(ncclRecv(at, length, type, message.peer, own, stream), "ncclRecv");
      }
    }
  }
}

void Communicators::issue(std::span<const Batch> step, bool on_own_streams) {
  in_group([&] {
    for (const Batch& batch : step) {
      cudaStream_t stream = gpus_[batch.rank].stream(on_own_streams ? batch.stream : 0);
      for (const Transfer& transfer : batch.transfers) call(transfer, batch.rank, stream);
    }
  });
}

/// In round k, each rank hears from the one 2^k before it, and so in the end from all.
void Communicators::issue_barrier_of_sends() {
  for (int distance = 1; distance < job_ranks_; distance *= 2) {
    in_group([&] {
      for (int rank = 0; rank < std::ssize(gpus_); ++rank) {
        const Gpu& gpu = gpus_[rank];
        ncclComm_t own = handle(control_communicator, rank);
        const int next = (first_rank_ + rank + distance) % job_ranks_;
        const int previous = (first_rank_ + rank + job_ranks_ - distance) % job_ranks_;
        check_nccl(ncclSend(gpu.token(), 1, ncclInt32, next, own, gpu.stream()), "ncclSend");
        check_nccl(ncclRecv(gpu.token() + 1, 1, ncclInt32, previous, own, gpu.stream()),
                   "ncclRecv");
      }
    });
  }
}

void Communicators::issue_barrier() {
  // NCCL_ALGO may leave an all-reduce nothing to run on. Sends ignore it.
  if (std::getenv("NCCL_ALGO") != nullptr) return issue_barrier_of_sends();
  in_group([&] {
    for (int rank = 0; rank < std::ssize(gpus_); ++rank) {
      const Gpu& gpu = gpus_[rank];
      check_nccl(ncclAllReduce(gpu.token(), gpu.token(), 1, ncclInt32, ncclSum,
                               handle(control_communicator, rank), gpu.stream()),
                 "ncclAllReduce");
    }
  });
}

void Communicators::connect_pairs(const Script& script) {
  std::map<int, std::set<std::tuple<int, OperationKind, int>>> ends;  // by communicator
  for (const Batch& batch : script.batches) {
    for (const Transfer& transfer : batch.transfers) {
      if (transfer.kind != OperationKind::send && transfer.kind != OperationKind::receive) continue;
      ends[transfer.communicator].emplace(batch.rank, transfer.kind, transfer.peer);
    }
  }
  for (const auto& [communicator, own] : ends) {
    std::vector<Batch> step;
    for (const auto& [rank, kind, peer] : own) {
      step.push_back({.rank = rank,
                      .transfers = {{.kind = kind,
                                     .data_type = DataType::int8,
                                     .communicator = communicator,
                                     .peer = peer,
                                     .piece = 1,
                                     .receive_offset = 1}}});
    }
    issue(step, /*on_own_streams=*/false);
  }
}

void Communicators::in_group(const std::function<void()>& calls) {
  heartbeat_.throw_if_cancelled();
  check_nccl(ncclGroupStart(), "ncclGroupStart");
  try {
    calls();
  } catch (...) {
    // An open group would take in the aborts that follow, and never run them.
    ncclGroupEnd();
    throw;
  }
  const ncclResult_t result = ncclGroupEnd();
  check_nccl(result, "ncclGroupEnd");
  while (result == ncclInProgress && poll()) std::this_thread::yield();
}

bool Communicators::poll() {
  heartbeat_.throw_if_cancelled();
  bool is_in_progress = false;
  for (const auto& [key, communicator] : handles_) {
    ncclResult_t state = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(communicator, &state), "ncclCommGetAsyncError");
    check_nccl(state, "NCCL");
    is_in_progress |= state == ncclInProgress;
  }
  return is_in_progress;
}

void Communicators::wait_for(cudaEvent_t event) {
  while (!has_happened(event)) {
    poll();
    std::this_thread::yield();
  }
}

void Communicators::close() {
  while (!handles_.empty()) {
    const auto last = handles_.lower_bound({handles_.begin()->first.first + 1, 0});
    in_group([&] {
      for (auto one = handles_.begin(); one != last; ++one) {
        check_nccl(ncclCommFinalize(one->second), "ncclCommFinalize");
      }
    });
    while (handles_.begin() != last) {
      check_nccl(ncclCommDestroy(handles_.extract(handles_.begin()).mapped()), "ncclCommDestroy");
    }
    heartbeat_.tick();
  }
}

void Communicators::abort() {
  // In a group all are told to stop first. Freeing one waits for the others' kernels too.
  ncclGroupStart();
  for (const auto& [key, communicator] : handles_) {
    if (communicator != nullptr) ncclCommAbort(communicator);
  }
  ncclGroupEnd();
  handles_.clear();
}

}  // namespace collsim::replay
