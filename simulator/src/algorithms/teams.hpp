#pragma once

#include <vector>

#include "collsim/simulator/schedule/call.hpp"
#include "collsim/simulator/schedule/rounds.hpp"

// An algorithm in rounds is written for the members of one team, each of which owns a block of the
// buffer. Several teams can run it side by side, as the servers of a cluster do, or its rails. So
// one algorithm serves alone, or as either level of a hierarchy.

namespace collsim {

/// Ranks in rows of one length.
using Grid = std::vector<std::vector<int>>;

/// One row of all ranks, in order.
Grid one_row(int ranks);
Grid transposed(const Grid& grid);

/// The buffer as one piece for each rank, and the part of each piece that is being worked on.
struct Pieces {
  Bytes buffer;
  Bytes piece;
  ByteRange window;

  /// Whole pieces. Where the collective has none, the last ones are short or empty.
  Pieces(const Call& call, int ranks);

  ByteRange of(int rank) const;
  /// A message of `count` pieces is timed as if all of them were full.
  Bytes bytes_in(std::int64_t count) const { return std::min(buffer, count * window.size); }
};

/// `count` members' blocks, `stride` apart. Numbers wrap around the team.
struct Blocks {
  int first;
  int count = 1;
  int stride = 1;
};

class Teams {
 public:
  enum class Block : std::uint8_t {
    piece,   ///< a member's block is its own piece
    column,  ///< it is the pieces of the members with its number in all teams
  };

  /// Each row is a team. The writer and the grid must outlive this.
  Teams(RoundWriter& writer, const Grid& rows, const Pieces& pieces, Block block = Block::piece);

  /// The same with all but one team idle.
  Teams only(int team) const;

  int size() const { return static_cast<int>(rows_.front().size()); }
  int count() const { return static_cast<int>(rows_.size()); }
  RoundWriter& writer() const { return writer_; }

  /// In every team, one message with these blocks.
  void send(int from, int to, std::initializer_list<Blocks> blocks, Effect effect) const;
  void send_all(int from, int to, Effect effect) const { send(from, to, {{0, size()}}, effect); }
  /// In every team, slice `index` of `slices` equal ones of all blocks. Finer slices nest in it.
  void send_slice(int from, int to, int index, int slices, Effect effect) const;
  /// In every team, the one piece of member `owner` in the team so many rows further on.
  void send_piece(int from, int to, int owner, int rows_on, Effect effect) const;

 private:
  int wrapped(std::int64_t member) const;
  MessagePart part_of(int rank) const;

  RoundWriter& writer_;
  const Grid& rows_;
  Pieces pieces_;
  Block block_;
  int first_team_ = 0;
  int end_team_;
};

/// Ends a scatter in place, whose result belongs at the start of each rank's buffer.
void move_pieces_to_front(RoundWriter& writer, const Pieces& pieces, int ranks);

}  // namespace collsim
