#pragma once

#include <span>
#include <tuple>
#include <vector>

#include "collsim/traces/trace.hpp"

namespace collsim::replay {

/// One member's part of a call. Offsets are into the one buffer that its rank holds.
struct Transfer {
  OperationKind kind = OperationKind::collective;
  Collective collective = Collective::all_reduce;
  DataType data_type = DataType::float32;
  /// The library cannot add this type, so unsigned integers of its width stand in.
  bool sums_integers = false;
  int operation = -1;  ///< in its program, or -1 if its rank has none. Workers are not told
  int call = 0;        ///< the same on every member
  int communicator = 0;
  int members = 1;
  int place = 0;
  int peer = 0;                    ///< the place of the root, or of the other end
  Bytes piece = 0;                 ///< one member's piece, or the whole buffer if it has no pieces
  std::vector<Bytes> send_splits;  ///< of an uneven all-to-all
  std::vector<Bytes> receive_splits;
  Bytes send_offset = 0;
  Bytes receive_offset = 0;

  bool is(Collective other) const {
    return kind == OperationKind::collective && collective == other;
  }
  bool is_reduction() const { return kind == OperationKind::collective && reduces(collective); }
  Bytes send_size() const;
  Bytes receive_size() const;

  auto fields() {
    return std::tie(kind, collective, data_type, sums_integers, call, communicator, members, place,
                    peer, piece, send_splits, receive_splits, send_offset, receive_offset);
  }
};

/// Bytes that go unchanged from one member to another.
struct Message {
  static constexpr int everyone = -1;

  bool is_send;
  int peer;  ///< `everyone` for what an all-gather or a broadcast sends
  Bytes offset;
  Bytes size;
};

/// What a transfer sends and receives. A reduction and a barrier have no messages.
std::vector<Message> messages_of(const Transfer& transfer);

/// Transfers that start together on one stream, or else a stretch of compute.
struct Batch {
  int rank = 0;  ///< in the job while it is planned, and in its process once it is dealt out
  /// Its place in the job's one order of issue. The batches of a step are issued together.
  int step = 0;
  int stream = 0;
  std::vector<int> after;  ///< earlier batches, on its rank's other streams
  Seconds compute{};
  std::vector<Transfer> transfers;

  auto fields() { return std::tie(rank, step, stream, after, compute, transfers); }
};

/// What one process runs, in the order of issue.
struct Script {
  std::vector<Batch> batches;
  Bytes memory = 0;  ///< for each of its ranks

  auto fields() { return std::tie(batches, memory); }
};

/// The runs of batches that share a step.
std::vector<std::span<const Batch>> steps_of(const Script& script);

}  // namespace collsim::replay
