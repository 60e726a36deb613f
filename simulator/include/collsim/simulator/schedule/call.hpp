#pragma once

#include <memory>
#include <vector>

#include "collsim/core/collective.hpp"

namespace collsim {

/// One call of a collective, made by every rank of a communicator.
struct Call {
  Collective collective = Collective::all_reduce;
  Bytes size = 0;
  DataType data_type = DataType::float32;
  int root = 0;
  /// For an uneven all-to-all: the bytes from rank i to rank j, at [i][j].
  std::shared_ptr<const std::vector<std::vector<Bytes>>> pair_sizes;

  /// One rank's piece of the buffer, rounded up to whole elements.
  Bytes piece(int ranks) const {
    return divide_up(size, ranks * size_of(data_type)) * size_of(data_type);
  }

  /// The whole buffer, after that rounding.
  Bytes buffer(int ranks) const { return has_pieces(collective) ? piece(ranks) * ranks : size; }
};

struct ByteRange {
  Bytes offset = 0;
  Bytes size = 0;

  /// Part `index` of `count` parts that differ by at most a byte, the longer ones first.
  ByteRange part(std::int64_t index, std::int64_t count) const {
    const Bytes longer = size % count;
    return {offset + size / count * index + std::min(index, longer),
            size / count + (index < longer ? 1 : 0)};
  }
};

}  // namespace collsim
