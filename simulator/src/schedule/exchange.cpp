#include "schedule/exchange.hpp"

namespace collsim {

bool is_exchange(Collective collective) {
  using enum Collective;
  return collective == alltoall || collective == sendrecv || collective == gather ||
         collective == scatter || collective == send;
}

void for_each_delivery(const Call& call, int ranks,
                       const std::function<void(const Delivery&)>& visit) {
  const Bytes piece = call.piece(ranks);
  std::vector<Bytes> received(call.collective == Collective::alltoall ? ranks : 0);
  for (int rank = 0; rank < ranks; ++rank) {
    if (call.collective == Collective::gather) {
      visit({rank, call.root, 0, rank * piece, piece});
    } else if (call.collective == Collective::scatter) {
      visit({call.root, rank, rank * piece, 0, piece});
    } else if (call.collective == Collective::alltoall) {
      Bytes source = 0;
      for (int peer = 0; peer < ranks; ++peer) {
        const Bytes bytes = call.pair_sizes ? (*call.pair_sizes)[rank][peer] : piece;
        if (bytes > 0) visit({rank, peer, source, received[peer], bytes});
        source += bytes;
        received[peer] += bytes;
      }
    } else if (call.collective == Collective::sendrecv || rank == call.root) {
      visit({rank, (rank + 1) % ranks, 0, 0, call.size});
    }
  }
}

TransferList expand_exchange(const Exchange& exchange, const Call& call, int ranks) {
  if (call.collective == Collective::alltoall) TransferList::check_count(1.0 * ranks * ranks);
  const auto cut_of = [](const Delivery& delivery, const PairTransmission& pair) {
    return Cut(static_cast<double>(delivery.bytes) / pair.parts, pair.transmission.slicing);
  };
  double count = 0;
  for_each_delivery(call, ranks, [&](const Delivery& delivery) {
    const PairTransmission pair =
        exchange.transmission_for(delivery.from, delivery.to, delivery.bytes);
    count += static_cast<double>(cut_of(delivery, pair).slices()) * pair.parts;
  });

  TransferList list(/*in_place=*/false);
  list.reserve(count);
  int connection = 0;
  for_each_delivery(call, ranks, [&](const Delivery& delivery) {
    const PairTransmission pair =
        exchange.transmission_for(delivery.from, delivery.to, delivery.bytes);
    const Cut cut = cut_of(delivery, pair);
    for (int part = 0; part < pair.parts; ++part, ++connection) {
      for (std::int64_t k = 0; k < cut.slices(); ++k) {
        const ByteRange range =
            ByteRange{0, delivery.bytes}.part(part, pair.parts).part(k, cut.slices());
        list.add({.from = delivery.from,
                  .to = delivery.to,
                  .source = {Buffer::input, delivery.source + range.offset},
                  .target = {Buffer::output, delivery.target + range.offset},
                  .bytes = range.size,
                  .primitive = pair.transmission.primitive,
                  .channel = part,
                  .connection = connection,
                  .window = cut.window,
                  .slices_in_message = cut.slices_in_message,
                  .slices_in_operation = cut.slices()},
                 {sent(k > 0 ? list.size() - 1 : -1)});
      }
    }
  });
  return list;
}

}  // namespace collsim
