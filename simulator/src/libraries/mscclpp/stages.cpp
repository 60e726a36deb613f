#include "libraries/mscclpp/stages.hpp"

namespace collsim::mscclpp {
namespace {

/// Of each range, the thirds from `first` up to `end`.
RangeOf thirds(const RangeOf& ranges, int first, int end) {
  return [=](int rank) {
    const ByteRange range = ranges(rank);
    const Bytes start = range.size * first / 3;
    return ByteRange{range.offset + start, range.size * end / 3 - start};
  };
}

RangeOf partners_chunks(const Grid& grid) {
  return [chunks = grid.chunks(), partner = grid.partner()](int rank) {
    return chunks(partner(rank));
  };
}

}  // namespace

LocalPass shift_copies(Grid& grid) {
  return [&grid](const RangeOf& owned) {
    for (int distance = 1; distance <= grid.shape().local_peers(); ++distance) {
      grid.wait(grid.put(grid.in_node(distance), {Effect::copy, owned}));
    }
    return Round();
  };
}

void reduce_scatter_in_stages(Grid& grid, const LocalPass& pass, double blocks,
                              double spare_blocks) {
  const RangeOf own = grid.chunks();
  if (grid.shape().nodes == 1) {
    grid.wait(pass(own));
    return;
  }
  const RangeOf partners = partners_chunks(grid);
  grid.wait(pass(thirds(partners, 0, 1)));
  grid.barrier();

  const Round first = grid.put(grid.partner(), {Effect::reduce, thirds(own, 0, 1)});
  const Round beside_first = pass(thirds(partners, 1, 3));
  grid.wait(first);
  grid.barrier();
  grid.absorb(first, spare_blocks);
  grid.flush(first);
  grid.wait(beside_first);
  grid.barrier();

  const Round rest = grid.put(grid.partner(), {Effect::reduce, thirds(own, 1, 3)});
  grid.wait(pass(own));
  grid.wait(rest);
  grid.barrier();
  grid.absorb(rest, blocks);
  grid.flush(rest);
}

void all_gather_in_stages(Grid& grid, const LocalPass& pass) {
  const RangeOf own = grid.chunks();
  if (grid.shape().nodes == 1) {
    grid.wait(pass(own));
    return;
  }
  const auto overlap = [&](const RangeOf& to_partner, const RangeOf& in_node) {
    const Round round = grid.put(grid.partner(), {Effect::copy, to_partner});
    grid.wait(pass(in_node));
    grid.wait(round);
    grid.flush(round);
  };
  const RangeOf partners = partners_chunks(grid);
  overlap(thirds(own, 0, 2), own);
  overlap(thirds(own, 2, 3), thirds(partners, 0, 2));
  grid.wait(pass(thirds(partners, 2, 3)));
}

}  // namespace collsim::mscclpp
