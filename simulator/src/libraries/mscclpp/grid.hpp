#pragma once

#include <functional>
#include <vector>

#include "collsim/simulator/schedule/call.hpp"
#include "collsim/simulator/schedule/transfers.hpp"

namespace collsim::mscclpp {

/// Ranks are numbered node by node.
struct Shape {
  int nodes = 1;
  int gpus_per_node = 1;

  int ranks() const { return nodes * gpus_per_node; }
  int local_peers() const { return gpus_per_node - 1; }
};

using PeerOf = std::function<int(int rank)>;
using RangeOf = std::function<ByteRange(int rank)>;

/// A copy carries its sender's range, and a term of a sum its receiver's.
struct Cargo {
  Effect effect;
  RangeOf range;
};

struct Message {
  TransferId data;
  TransferId signal = -1;  ///< what follows the data, to say that it is there
  ByteRange range;
  Effect effect;
};

/// What one statement of a kernel set in motion, on all ranks.
using Round = std::vector<Message>;

/// Records a kernel as transfers. Every rank runs the same statements, in the order of the calls.
/// Those that return a round only start it. `blocks` counts blocks of 512 threads.
class Grid {
 public:
  Grid(const Call& call, Shape shape);

  const Shape& shape() const { return shape_; }
  RangeOf whole() const;
  RangeOf chunks() const;
  /// The rank so many places on, within the node or among all ranks.
  PeerOf in_node(int distance) const;
  PeerOf in_world(int distance) const;
  /// The same GPU of the other node.
  PeerOf partner() const { return in_world(shape_.gpus_per_node); }

  /// A port channel: the proxy copies the data and then a signal. A GPU's copies within its node go
  /// one at a time. Terms of a sum land in scratch memory.
  Round put(const PeerOf& peer, const Cargo& cargo);
  /// The same with flags in place of the signal, which double the bytes.
  Round put_packets(const PeerOf& peer, const Cargo& cargo);
  /// A copy engine moves each rank's chunk for itself, in an all-to-all.
  void copy_own_chunk();

  /// A memory channel: after a handshake, threads load from every peer in the node.
  enum class Visit : std::uint8_t { together, in_turn };
  Round read(const Cargo& cargo, double blocks, Visit visit = Visit::together);
  /// Threads store LL packets in the scratch memory of every peer in the node.
  Round write_packets(const Cargo& cargo, double blocks);

  /// Holds each rank until what it receives in the round is there.
  void wait(const Round& round);
  /// Holds each rank until its puts of the round are complete.
  void flush(const Round& round);
  /// Threads add or copy what the round left in scratch memory to the buffer.
  void absorb(const Round& round, double blocks, Mechanism mechanism = Mechanism::simple);
  /// All of a rank's blocks meet.
  void barrier();

  TransferList finish() && { return std::move(list_); }

 private:
  bool is_local(const Transfer& transfer) const;
  Address scratch(int sender, ByteRange range) const;
  /// The point that a rank's kernel has reached.
  Wait now(int rank);
  Round post(const PeerOf& peer, const Cargo& cargo, bool as_packets);
  void handshake();

  Shape shape_;
  ByteRange buffer_;
  TransferList list_;
  std::vector<std::vector<Wait>> awaited_;
  std::vector<TransferId> last_copy_;
};

}  // namespace collsim::mscclpp
