#include "algorithms/teams.hpp"

#include <algorithm>
#include <numeric>

#include "collsim/core/error.hpp"

namespace collsim {

Grid one_row(int ranks) {
  Grid grid(1, std::vector<int>(ranks));
  std::iota(grid.front().begin(), grid.front().end(), 0);
  return grid;
}

Grid transposed(const Grid& grid) {
  Grid columns(grid.front().size());
  for (const std::vector<int>& row : grid) {
    for (std::size_t c = 0; c < row.size(); ++c) columns[c].push_back(row[c]);
  }
  return columns;
}

Pieces::Pieces(const Call& call, int ranks)
    : buffer(call.buffer(ranks)), piece(divide_up(buffer, ranks)), window{0, piece} {}

ByteRange Pieces::of(int rank) const {
  const Bytes offset = rank * piece + window.offset;
  return {offset, std::clamp<Bytes>(buffer - offset, 0, window.size)};
}

Teams::Teams(RoundWriter& writer, const Grid& rows, const Pieces& pieces, Block block)
    : writer_(writer), rows_(rows), pieces_(pieces), block_(block), end_team_(count()) {}

Teams Teams::only(int team) const {
  Teams one = *this;
  one.first_team_ = team;
  one.end_team_ = team + 1;
  return one;
}

int Teams::wrapped(std::int64_t member) const {
  return static_cast<int>((member % size() + size()) % size());
}

MessagePart Teams::part_of(int rank) const {
  const ByteRange range = pieces_.of(rank);
  return {{.offset = range.offset}, {.offset = range.offset}, range.size};
}

void Teams::send(int from, int to, std::initializer_list<Blocks> blocks, Effect effect) const {
  const bool in_columns = block_ == Block::column;
  std::int64_t total = 0;
  for (const Blocks& run : blocks) total += run.count;
  int team = first_team_;
  Message message{.bytes = pieces_.bytes_in(in_columns ? total * count() : total),
                  .effect = effect};
  message.for_each_part = [&](const VisitPart& visit) {
    for (int row = in_columns ? 0 : team; row < (in_columns ? count() : team + 1); ++row) {
      for (const Blocks& run : blocks) {
        for (std::int64_t i = 0; i < run.count; ++i) {
          visit(part_of(rows_[row][wrapped(run.first + i * run.stride)]));
        }
      }
    }
  };
  for (; team < end_team_; ++team) {
    message.from = rows_[team][wrapped(from)];
    message.to = rows_[team][wrapped(to)];
    writer_.send(message);
  }
}

void Teams::send_slice(int from, int to, int index, int slices, Effect effect) const {
  ensure(block_ == Block::piece, "only a team's own pieces can be sliced");
  // The slice's bounds, with the members' pieces laid end to end.
  const Bytes length = pieces_.window.size;
  const auto bound = [&](int i) {
    const Bytes total = length * size();
    return total / slices * i + total % slices * i / slices;
  };
  int team = first_team_;
  Message message{.bytes = divide_up(pieces_.bytes_in(size()), slices), .effect = effect};
  message.for_each_part = [&](const VisitPart& visit) {
    for (int member = 0; member < size(); ++member) {
      const ByteRange piece = pieces_.of(rows_[team][member]);
      const Bytes first = std::clamp<Bytes>(bound(index) - member * length, 0, piece.size);
      const Bytes end = std::clamp<Bytes>(bound(index + 1) - member * length, 0, piece.size);
      const Address start{.offset = piece.offset + first};
      visit({start, start, end - first});
    }
  };
  for (; team < end_team_; ++team) {
    message.from = rows_[team][from];
    message.to = rows_[team][to];
    writer_.send(message);
  }
}

void Teams::send_piece(int from, int to, int owner, int rows_on, Effect effect) const {
  for (int team = first_team_; team < end_team_; ++team) {
    const int rank = rows_[((team + rows_on) % count() + count()) % count()][owner];
    writer_.send({rows_[team][from], rows_[team][to], pieces_.bytes_in(1), effect,
                  [&](const VisitPart& visit) { visit(part_of(rank)); }});
  }
}

void move_pieces_to_front(RoundWriter& writer, const Pieces& pieces, int ranks) {
  for (int rank = 1; rank < ranks; ++rank) {
    writer.send({rank, rank, 0, Effect::copy, [&](const VisitPart& visit) {
                   visit({{.offset = rank * pieces.piece}, {}, pieces.piece});
                 }});
  }
  writer.end_round();
}

}  // namespace collsim
