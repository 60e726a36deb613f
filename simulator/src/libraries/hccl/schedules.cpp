// Peers can reach only HCCL's own buffer, so data is copied into it and out of it, a pass at a
// time. Those copies are here for their cost alone: the algorithms work on the user's addresses.

#include "libraries/hccl/schedules.hpp"

#include <algorithm>
#include <numeric>

#include "algorithms/binomial.hpp"
#include "algorithms/halving_doubling.hpp"
#include "algorithms/mesh.hpp"
#include "algorithms/mesh_pipeline.hpp"
#include "algorithms/nhr.hpp"
#include "algorithms/pairwise.hpp"
#include "algorithms/stepped_ring.hpp"
#include "schedule/exchange.hpp"

namespace collsim::hccl {
namespace {

using enum Algorithm;

void copy_on(RoundWriter& writer, int rank, Bytes bytes) {
  writer.send({rank, rank, bytes, Effect::none});
}

/// Full passes, and then one for what is left.
template <typename Write>
void for_each_pass(RoundWriter& writer, Bytes total, Bytes pass, Write write) {
  writer.repeat(total / pass, [&](std::int64_t index) { write(ByteRange{index * pass, pass}); });
  if (total % pass > 0) write(ByteRange{total / pass * pass, total % pass});
}

/// One pass of a collective that runs in the mesh and along the rails.
class Pass {
 public:
  Pass(RoundWriter& writer, const Servers& servers, const Pieces& pieces, const Call& call,
       Algorithm algorithm)
      : writer_(writer),
        servers_(servers),
        pieces_(pieces),
        call_(call),
        algorithm_(algorithm),
        root_(servers.place_of(call.root)),
        inside_(writer, servers.rows, pieces, Teams::Block::column),
        between_(writer, servers.rails, pieces) {}

  void write() const {
    switch (call_.collective) {
      case Collective::all_reduce:
        all_reduce();
        break;
      case Collective::all_gather:
        all_gather();
        break;
      case Collective::reduce_scatter:
        reduce_scatter();
        break;
      case Collective::broadcast:
        broadcast();
        break;
      case Collective::reduce:
        reduce();
        break;
      default:
        scatter();
    }
  }

 private:
  Bytes own() const { return pieces_.bytes_in(1); }
  Bytes all() const { return pieces_.bytes_in(servers_.ranks()); }
  /// Mesh and pipeline reach into the user's memory for all but a rank's own piece.
  bool stages_all() const { return algorithm_ != mesh && algorithm_ != pipeline; }
  Bytes staged() const { return stages_all() ? all() : own(); }

  void copy(Bytes on_root, Bytes on_others) const {
    for (int rank = 0; rank < servers_.ranks(); ++rank) {
      const Bytes bytes = rank == call_.root ? on_root : on_others;
      if (bytes > 0) copy_on(writer_, rank, bytes);
    }
    writer_.end_round();
  }
  void copy(Bytes on_each) const { copy(on_each, on_each); }

  void reduce_to_owners() const {
    if (algorithm_ == pipeline) {
      pipeline_reduce_scatter(inside_, between_);
      return;
    }
    mesh_reduce_scatter(inside_);
    if (algorithm_ == ring) ring_reduce_scatter(between_);
    if (algorithm_ == halving_doubling) halving_reduce_scatter(between_);
    if (algorithm_ == nhr) nhr_reduce_scatter(between_);
  }

  void spread_from_owners() const {
    if (algorithm_ == pipeline) {
      pipeline_all_gather(inside_, between_);
      return;
    }
    if (algorithm_ == ring) ring_all_gather(between_);
    if (algorithm_ == halving_doubling) doubling_all_gather(between_);
    if (algorithm_ == nhr) nhr_all_gather(between_);
    mesh_all_gather(inside_);
  }

  void scatter_along(const Teams& rails) const {
    if (algorithm_ == ring) ring_scatter(rails, root_.server);
    if (algorithm_ == halving_doubling) binomial_scatter(rails, root_.server);
    if (algorithm_ == nhr) nhr_scatter(rails, root_.server);
  }

  void all_reduce() const {
    if (algorithm_ == reduce_broadcast) {
      copy(all(), 0);
      mesh_reduce(inside_, root_.rail);
      mesh_broadcast(inside_, root_.rail);
      return;
    }
    copy(staged());
    if (algorithm_ == halving_doubling) {
      mesh_reduce_scatter(inside_);
      halving_doubling_all_reduce(between_);
      mesh_all_gather(inside_);
    } else {
      reduce_to_owners();
      spread_from_owners();
    }
    copy(staged());
  }

  void all_gather() const {
    copy(own());
    spread_from_owners();
    // Otherwise a rank's own piece is copied out while it reads the others', which hides the copy.
    if (stages_all()) copy(all());
  }

  void reduce_scatter() const {
    copy(staged());
    reduce_to_owners();
    copy(own());
  }

  void broadcast() const {
    copy(all(), 0);
    mesh_scatter(inside_.only(root_.server), root_.rail);
    scatter_along(between_);
    spread_from_owners();
    copy(0, all());
  }

  void reduce() const {
    copy(all());
    reduce_to_owners();
    if (algorithm_ == ring) ring_gather(between_, root_.server);
    if (algorithm_ == halving_doubling) binomial_gather(between_, root_.server);
    mesh_gather(inside_.only(root_.server), root_.rail);
    copy(all(), 0);
  }

  /// Each server's pieces go along the root's rail, and then out through the mesh.
  void scatter() const {
    copy(all(), 0);
    scatter_along(Teams(writer_, servers_.rails, pieces_, Teams::Block::column).only(root_.rail));
    mesh_scatter(Teams(writer_, servers_.rows, pieces_), root_.rail);
    copy(own());
  }

  RoundWriter& writer_;
  const Servers& servers_;
  const Pieces& pieces_;
  const Call& call_;
  Algorithm algorithm_;
  Servers::Place root_;
  Teams inside_;
  Teams between_;
};

void write_sends(RoundWriter& writer, const Call& call, int ranks, Bytes pass) {
  const Bytes total = has_pieces(call.collective) ? call.piece(ranks) : call.size;
  for_each_pass(writer, total, pass, [&](ByteRange window) {
    for_each_delivery(call, ranks,
                      [&](const Delivery& one) { copy_on(writer, one.from, window.size); });
    writer.end_round();
    for_each_delivery(call, ranks, [&](const Delivery& one) {
      writer.send({one.from, one.to, window.size, Effect::copy, [&](const VisitPart& visit) {
                     visit({{Buffer::input, one.source + window.offset},
                            {Buffer::output, one.target + window.offset},
                            window.size});
                   }});
    });
    writer.end_round();
  });
}

void write_alltoall(RoundWriter& writer, const Servers& servers, const Call& call) {
  for (int rank = 0; rank < servers.ranks(); ++rank) {
    Bytes sent = call.buffer(servers.ranks());
    if (call.pair_sizes) {
      const std::vector<Bytes>& sizes = (*call.pair_sizes)[rank];
      sent = std::accumulate(sizes.begin(), sizes.end(), Bytes{0});
    }
    copy_on(writer, rank, sent);
  }
  writer.end_round();
  pairwise_alltoall(writer, servers.rows, call);
}

}  // namespace

Bytes pass_size(const Servers& servers, Bytes buffer, const Call& call, Algorithm algorithm) {
  constexpr Bytes spare = 16 * KiB;
  constexpr Bytes pipeline_depth = 3;
  const Collective collective = call.collective;
  if (collective == Collective::alltoall) return call.piece(servers.ranks());
  if (algorithm == direct || algorithm == reduce_broadcast) return buffer;
  if (algorithm == pipeline && collective == Collective::reduce_scatter) {
    return buffer / (spare * pipeline_depth) * spare - spare;
  }
  if (algorithm == pipeline) return buffer - spare;
  if (algorithm == mesh && collective == Collective::all_gather) return buffer - spare;
  if (algorithm == mesh && reduces(collective) && collective != Collective::reduce) return buffer;
  // Elsewhere the buffer must hold a part of every rank's piece.
  constexpr Bytes alignment = 128;
  return std::max(alignment, buffer / servers.ranks() / alignment * alignment);
}

Rounds schedule_for(const Servers& servers, Bytes buffer, const Call& call, Algorithm algorithm) {
  const Bytes pass = pass_size(servers, buffer, call, algorithm);
  Rounds rounds{.primitive = {Mechanism::dma},
                .in_place = algorithm != direct && call.collective != Collective::alltoall};
  rounds.write = [&servers, call, algorithm, pass](RoundWriter& writer) {
    if (algorithm == direct) {
      write_sends(writer, call, servers.ranks(), pass);
    } else if (call.collective == Collective::alltoall) {
      write_alltoall(writer, servers, call);
    } else {
      Pieces pieces(call, servers.ranks());
      for_each_pass(writer, pieces.piece, pass, [&](ByteRange window) {
        pieces.window = window;
        Pass(writer, servers, pieces, call, algorithm).write();
      });
      if (call.collective == Collective::scatter) {
        move_pieces_to_front(writer, pieces, servers.ranks());
      }
    }
  };
  return rounds;
}

}  // namespace collsim::hccl
