// Data repeats with a prime period, so that large buffers are written and compared in blocks.
// A message's bytes depend on its call and both of its ends. A sum's terms are 1, 2 or 3, and each
// element takes terms from only so many members that every type holds any partial sum exactly.

#include "worker/data_check.hpp"

#include <bit>
#include <cstring>

namespace collsim::replay {
namespace {

constexpr std::int64_t pattern_period = 8191;
constexpr std::int64_t periods_in_a_block = 128;

std::uint64_t scramble(std::uint64_t seed, std::int64_t value) {
  const std::uint64_t mixed = (seed + static_cast<std::uint64_t>(value) + 1) * 0x9E3779B97F4A7C15;
  return mixed ^ (mixed >> 29);
}

/// A small whole number in the transfer's type, in the low bytes.
std::uint64_t bits_of(int value, const Transfer& transfer) {
  if (transfer.sums_integers || value == 0) return value;
  const auto single = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  switch (transfer.data_type) {
    case DataType::float8:  // E4M3, whose exponent has the bias 7 in place of 127
      return (single >> 20) - (120 << 3);
    case DataType::float16:
      return (single >> 13) - (112 << 10);
    case DataType::bfloat16:
      return single >> 16;
    case DataType::float32:
      return single;
    case DataType::float64:
      return std::bit_cast<std::uint64_t>(static_cast<double>(value));
    default:
      return value;
  }
}

/// A stretch of a buffer, and the block whose copies should fill it.
struct Pattern {
  Bytes offset;
  Bytes size;
  std::vector<std::byte> block;
};

template <typename Element>
Pattern make_pattern(Bytes offset, Bytes size, Bytes width, Element element) {
  static_assert(std::endian::native == std::endian::little);
  const Bytes period = pattern_period * width;
  Pattern pattern{offset, size,
                  std::vector<std::byte>(std::min(size, period * periods_in_a_block))};
  std::byte* bytes = pattern.block.data();
  const Bytes length = std::ssize(pattern.block);
  for (Bytes at = 0; at < std::min(length, period); at += width) {
    const std::uint64_t bits = element(at / width);
    std::memcpy(bytes + at, &bits, width);
  }
  for (Bytes at = period; at < length; at += period) {
    std::memcpy(bytes + at, bytes, std::min(period, length - at));
  }
  return pattern;
}

int terms_in_a_sum(const Transfer& transfer) {
  return std::min(transfer.members, size_of(transfer.data_type) == 1 ? 4 : 64);
}

/// The members that add to an element are those from its index on, round the communicator.
int term_of(const Transfer& transfer, std::int64_t place, std::int64_t index) {
  const std::int64_t distance = (place + transfer.members - index % transfer.members);
  if (distance % transfer.members >= terms_in_a_sum(transfer)) return 0;
  return 1 + static_cast<int>(scramble(scramble(scramble(0, transfer.call), place), index) % 3);
}

Pattern terms_of(const Transfer& transfer) {
  return make_pattern(transfer.send_offset, transfer.send_size(), size_of(transfer.data_type),
                      [&](std::int64_t index) {
                        return bits_of(term_of(transfer, transfer.place, index), transfer);
                      });
}

Pattern sums_of(const Transfer& transfer) {
  const Bytes width = size_of(transfer.data_type);
  const std::int64_t first =
      transfer.is(Collective::reduce_scatter) ? transfer.place * (transfer.piece / width) : 0;
  return make_pattern(transfer.receive_offset, transfer.receive_size(), width, [&](std::int64_t i) {
    const std::int64_t index = (first + i) % pattern_period;
    int sum = 0;
    for (int k = 0; k < terms_in_a_sum(transfer); ++k) {
      sum += term_of(transfer, (index + k) % transfer.members, index);
    }
    return bits_of(sum, transfer);
  });
}

Pattern contents_of(const Transfer& transfer, const Message& message) {
  const int sender = message.is_send ? transfer.place : message.peer;
  int receiver = message.is_send ? message.peer : transfer.place;
  if (transfer.is(Collective::all_gather) || transfer.is(Collective::broadcast)) {
    receiver = Message::everyone;
  }
  const std::uint64_t seed = scramble(scramble(scramble(0, transfer.call), sender), receiver);
  return make_pattern(message.offset, message.size, 1,
                      [&](std::int64_t index) { return 1 + scramble(seed, index) % 251; });
}

/// Calls `visit` with each offset at which a pattern's block stands, and as much of it as fits.
template <typename Visit>
void for_each_block(const Pattern& pattern, Heartbeat& heartbeat, Visit visit) {
  const std::span block(pattern.block);
  for (Bytes at = 0; at < pattern.size; at += std::ssize(block)) {
    visit(pattern.offset + at, block.first(std::min(std::ssize(block), pattern.size - at)));
    heartbeat.tick();
  }
}

}  // namespace

void fill_buffers(Backend& backend, std::span<const Batch> batches, Heartbeat& heartbeat) {
  for (const Batch& batch : batches) {
    const auto write = [&](const Pattern& pattern) {
      for_each_block(pattern, heartbeat, [&](Bytes offset, std::span<const std::byte> block) {
        backend.write(batch.rank, offset, block);
      });
    };
    for (const Transfer& transfer : batch.transfers) {
      write(make_pattern(transfer.receive_offset, transfer.receive_size(), 1,
                         [](std::int64_t /*index*/) { return 0xFF; }));
      if (transfer.is_reduction()) write(terms_of(transfer));
      for (const Message& message : messages_of(transfer)) {
        if (message.is_send) write(contents_of(transfer, message));
      }
    }
  }
}

void count_wrong(Backend& backend, std::span<const Batch> batches, Heartbeat& heartbeat,
                 std::vector<std::int64_t>& counts) {
  std::vector<std::byte> found;
  for (const Batch& batch : batches) {
    for (const Transfer& transfer : batch.transfers) {
      std::int64_t& wrong = counts.emplace_back();
      const Bytes width = size_of(transfer.data_type);
      const auto compare = [&](Bytes offset, std::span<const std::byte> block) {
        found.resize(block.size());
        backend.read(batch.rank, offset, found);
        if (std::memcmp(found.data(), block.data(), block.size()) == 0) return;
        for (Bytes at = 0; at < std::ssize(block); at += width) {
          wrong += std::memcmp(&found[at], &block[at], width) == 0 ? 0 : 1;
        }
      };
      if (transfer.is_reduction()) for_each_block(sums_of(transfer), heartbeat, compare);
      for (const Message& message : messages_of(transfer)) {
        if (!message.is_send) for_each_block(contents_of(transfer, message), heartbeat, compare);
      }
    }
  }
}

}  // namespace collsim::replay
