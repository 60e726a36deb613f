#include "mpi/mpi_calls.hpp"

#include <array>
#include <numeric>
#include <ranges>

namespace collsim::replay {
namespace {

MPI_Datatype mpi_type_of(DataType type) {
  switch (type) {
    case DataType::int8:
      return MPI_INT8_T;
    case DataType::int32:
      return MPI_INT32_T;
    case DataType::int64:
      return MPI_INT64_T;
    case DataType::float32:
      return MPI_FLOAT;
    case DataType::float64:
      return MPI_DOUBLE;
    default:
      return size_of(type) == 1 ? MPI_UINT8_T : MPI_UINT16_T;
  }
}

/// Planning has refused what would not fit.
int mpi_count(Bytes size, const Transfer& transfer) {
  return static_cast<int>(size / size_of(transfer.data_type));
}

int exchange_unevenly(const Transfer& transfer, std::byte* buffer, MPI_Comm communicator) {
  const auto counts_of = [&](const std::vector<Bytes>& splits) {
    std::vector<int> counts;
    counts.reserve(splits.size());
    for (const Bytes split : splits) counts.push_back(mpi_count(split, transfer));
    std::vector<int> offsets(counts.size());
    std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
    return std::pair(counts, offsets);
  };
  const auto [sent, sent_at] = counts_of(transfer.send_splits);
  const auto [received, received_at] = counts_of(transfer.receive_splits);
  MPI_Datatype type = mpi_type_of(transfer.data_type);
  return MPI_Alltoallv(buffer + transfer.send_offset, sent.data(), sent_at.data(), type,
                       buffer + transfer.receive_offset, received.data(), received_at.data(), type,
                       communicator);
}

int call_collective(const Transfer& transfer, std::byte* buffer, MPI_Comm communicator) {
  const void* in = buffer + transfer.send_offset;
  void* out = buffer + transfer.receive_offset;
  const int count = mpi_count(transfer.piece, transfer);
  MPI_Datatype type = mpi_type_of(transfer.data_type);
  const int root = transfer.peer;
  switch (transfer.collective) {
    case Collective::all_reduce:
      return MPI_Allreduce(in, out, count, type, MPI_SUM, communicator);
    case Collective::all_gather:
      return MPI_Allgather(in, count, type, out, count, type, communicator);
    case Collective::reduce_scatter:
      return MPI_Reduce_scatter_block(in, out, count, type, MPI_SUM, communicator);
    case Collective::broadcast:
      return MPI_Bcast(out, count, type, root, communicator);
    case Collective::reduce:
      return MPI_Reduce(in, out, count, type, MPI_SUM, root, communicator);
    case Collective::gather:
      return MPI_Gather(in, count, type, out, count, type, root, communicator);
    case Collective::scatter:
      return MPI_Scatter(in, count, type, out, count, type, root, communicator);
    default:
      if (!transfer.send_splits.empty()) return exchange_unevenly(transfer, buffer, communicator);
      return MPI_Alltoall(in, count, type, out, count, type, communicator);
  }
}

void post_messages(const Transfer& transfer, std::byte* buffer, MPI_Comm communicator,
                   std::vector<MPI_Request>& requests) {
  MPI_Datatype type = mpi_type_of(transfer.data_type);
  const int tag = transfer.kind == OperationKind::collective ? 1 : 0;
  for (const Message& message : messages_of(transfer)) {
    void* at = buffer + message.offset;
    const int count = mpi_count(message.size, transfer);
    MPI_Request* request = &requests.emplace_back();
    if (message.is_send) {
      check_mpi(MPI_Isend(at, count, type, message.peer, tag, communicator, request), "MPI_Isend");
    } else {
      check_mpi(MPI_Irecv(at, count, type, message.peer, tag, communicator, request), "MPI_Irecv");
    }
  }
}

}  // namespace

void check_mpi(int code, const char* function) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw RuntimeFailure(fmt::format("{}: {}", function, text.data()));
}

void perform_with_mpi(std::span<const Batch> step, std::byte* buffer,
                      std::span<const MPI_Comm> by_index) {
  const auto transfers = step | std::views::transform(&Batch::transfers) | std::views::join;
  std::vector<MPI_Request> requests;
  for (const Transfer& transfer : transfers) {
    if (transfer.kind == OperationKind::send || transfer.kind == OperationKind::receive ||
        transfer.is(Collective::send) || transfer.is(Collective::sendrecv)) {
      post_messages(transfer, buffer, by_index[transfer.communicator], requests);
    }
  }
  for (const Transfer& transfer : transfers) {
    MPI_Comm communicator = by_index[transfer.communicator];
    if (transfer.kind == OperationKind::barrier) {
      check_mpi(MPI_Barrier(communicator), "MPI_Barrier");
    } else if (transfer.kind == OperationKind::collective && !transfer.is(Collective::send) &&
               !transfer.is(Collective::sendrecv)) {
      check_mpi(call_collective(transfer, buffer, communicator), "the collective");
    }
  }
  if (requests.empty()) return;
  check_mpi(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE),
            "MPI_Waitall");
}

}  // namespace collsim::replay
