#include "libraries/mscclpp/grid.hpp"

namespace collsim::mscclpp {
namespace {

constexpr Primitive copy_engine{.mechanism = Mechanism::dma};

ByteRange range_of(const Cargo& cargo, int from, int to) {
  return cargo.range(cargo.effect == Effect::copy ? from : to);
}

Transfer without_data(int from, int to, Mechanism mechanism) {
  return {.from = from, .to = to, .effect = Effect::none, .primitive = {.mechanism = mechanism}};
}

}  // namespace

Grid::Grid(const Call& call, Shape shape)
    : shape_(shape),
      buffer_{0, call.buffer(shape.ranks())},
      list_(/*in_place=*/call.collective != Collective::alltoall),
      awaited_(shape.ranks(), {sent(-1)}),
      last_copy_(shape.ranks(), -1) {}

RangeOf Grid::whole() const {
  return [buffer = buffer_](int) { return buffer; };
}

RangeOf Grid::chunks() const {
  return [buffer = buffer_, ranks = shape_.ranks()](int rank) { return buffer.part(rank, ranks); };
}

PeerOf Grid::in_node(int distance) const {
  return [distance, gpus = shape_.gpus_per_node](int rank) {
    return rank / gpus * gpus + (rank + distance) % gpus;
  };
}

PeerOf Grid::in_world(int distance) const {
  return [distance, ranks = shape_.ranks()](int rank) {
    return ((rank + distance) % ranks + ranks) % ranks;
  };
}

bool Grid::is_local(const Transfer& transfer) const {
  return transfer.from / shape_.gpus_per_node == transfer.to / shape_.gpus_per_node;
}

Address Grid::scratch(int sender, ByteRange range) const {
  return {Buffer::scratch, sender * buffer_.size + range.offset};
}

Wait Grid::now(int rank) {
  std::vector<Wait>& awaited = awaited_[rank];
  if (awaited.size() > 1) {
    awaited = {arrived(list_.add(without_data(rank, rank, Mechanism::none), awaited))};
  }
  return awaited.front();
}

Round Grid::post(const PeerOf& peer, const Cargo& cargo, bool as_packets) {
  Round round;
  for (int rank = 0; rank < shape_.ranks(); ++rank) {
    const int to = peer(rank);
    const ByteRange range = range_of(cargo, rank, to);
    const Address place{Buffer::output, range.offset};
    Transfer transfer{
        .from = rank,
        .to = to,
        .source = list_.in_place() ? place : Address{Buffer::input, chunks()(to).offset},
        .target = cargo.effect == Effect::copy ? place : scratch(rank, range),
        .bytes = range.size,
        .primitive = copy_engine,
        .connection = rank * shape_.ranks() + to};
    const bool local = is_local(transfer);
    const TransferId data = list_.add(transfer, {now(rank), sent(local ? last_copy_[rank] : -1)});
    transfer.effect = Effect::none;
    if (!as_packets) transfer.bytes = 0;
    const TransferId signal = list_.add(transfer, {sent(data)});
    if (local) last_copy_[rank] = signal;
    round.push_back({data, signal, range, cargo.effect});
  }
  return round;
}

Round Grid::put(const PeerOf& peer, const Cargo& cargo) {
  return post(peer, cargo, /*as_packets=*/false);
}

Round Grid::put_packets(const PeerOf& peer, const Cargo& cargo) {
  Round round = post(peer, cargo, /*as_packets=*/true);
  for (const Message& message : round) {
    awaited_[list_[message.data].from].push_back(sent(message.data));
  }
  return round;
}

void Grid::copy_own_chunk() {
  for (int rank = 0; rank < shape_.ranks(); ++rank) {
    const ByteRange range = chunks()(rank);
    awaited_[rank] = {arrived(list_.add({.from = rank,
                                         .to = rank,
                                         .source = {Buffer::input, range.offset},
                                         .target = {Buffer::output, range.offset},
                                         .bytes = range.size,
                                         .primitive = copy_engine},
                                        {now(rank)}))};
  }
}

void Grid::handshake() {
  Round signals;
  for (int rank = 0; rank < shape_.ranks(); ++rank) {
    for (int distance = 1; distance <= shape_.local_peers(); ++distance) {
      const Transfer signal = without_data(rank, in_node(distance)(rank), Mechanism::simple);
      signals.push_back({.data = list_.add(signal, {now(rank)})});
    }
  }
  wait(signals);
  barrier();
}

Round Grid::read(const Cargo& cargo, double blocks, Visit visit) {
  handshake();
  const bool in_turn = visit == Visit::in_turn;
  Round round;
  for (int rank = 0; rank < shape_.ranks(); ++rank) {
    TransferId previous = -1;
    for (int distance = 1; distance <= shape_.local_peers(); ++distance) {
      const int from = in_node(distance)(rank);
      const ByteRange range = range_of(cargo, from, rank);
      previous =
          list_.add({.from = from,
                     .to = rank,
                     .source = {.offset = range.offset},
                     .target = {.offset = range.offset},
                     .bytes = range.size,
                     .effect = cargo.effect,
                     .primitive = {.blocks = in_turn ? blocks : blocks / shape_.local_peers()}},
                    {now(rank), sent(in_turn ? previous : -1)});
      round.push_back({.data = previous, .range = range, .effect = cargo.effect});
    }
  }
  return round;
}

Round Grid::write_packets(const Cargo& cargo, double blocks) {
  Round round;
  for (int rank = 0; rank < shape_.ranks(); ++rank) {
    const Wait start = now(rank);
    for (int distance = 1; distance <= shape_.local_peers(); ++distance) {
      const int to = in_node(distance)(rank);
      const ByteRange range = range_of(cargo, rank, to);
      const TransferId data = list_.add(
          {.from = rank,
           .to = to,
           .source = {.offset = range.offset},
           .target = scratch(rank, range),
           .bytes = range.size,
           .primitive = {.mechanism = Mechanism::ll, .blocks = blocks / shape_.local_peers()}},
          {start});
      awaited_[rank].push_back(sent(data));
      round.push_back({.data = data, .range = range, .effect = cargo.effect});
    }
  }
  return round;
}

void Grid::wait(const Round& round) {
  for (const Message& message : round) {
    std::vector<Wait>& awaited = awaited_[list_[message.data].to];
    awaited.insert(awaited.end(), {arrived(message.data), arrived(message.signal)});
  }
}

void Grid::flush(const Round& round) {
  for (const Message& message : round) {
    const Transfer& data = list_[message.data];
    // A NIC reports a write complete only when the far side has acknowledged it.
    awaited_[data.from].push_back(is_local(data) ? sent(message.signal) : arrived(message.signal));
  }
}

void Grid::absorb(const Round& round, double blocks, Mechanism mechanism) {
  std::vector<Wait> starts;
  starts.reserve(shape_.ranks());
  for (int rank = 0; rank < shape_.ranks(); ++rank) starts.push_back(now(rank));
  const double messages_for_rank = static_cast<double>(round.size()) / shape_.ranks();
  for (const Message& message : round) {
    const Transfer data = list_[message.data];
    awaited_[data.to].push_back(arrived(
        list_.add({.from = data.to,
                   .to = data.to,
                   .source = data.target,
                   .target = {.offset = message.range.offset},
                   .bytes = data.bytes,
                   .effect = message.effect,
                   .primitive = {.mechanism = mechanism, .blocks = blocks / messages_for_rank}},
                  {starts[data.to]})));
  }
}

void Grid::barrier() {
  for (int rank = 0; rank < shape_.ranks(); ++rank) {
    const Transfer meeting = without_data(rank, rank, Mechanism::simple);
    awaited_[rank] = {arrived(list_.add(meeting, awaited_[rank]))};
  }
}

}  // namespace collsim::mscclpp
