#include "collsim/replay/protocol/script.hpp"

#include <numeric>

namespace collsim::replay {
namespace {

void add_pieces(const Transfer& transfer, bool is_send, std::vector<Message>& messages) {
  const std::vector<Bytes>& splits = is_send ? transfer.send_splits : transfer.receive_splits;
  Bytes offset = is_send ? transfer.send_offset : transfer.receive_offset;
  for (int peer = 0; peer < transfer.members; ++peer) {
    messages.push_back({is_send, peer, offset, splits.empty() ? transfer.piece : splits[peer]});
    offset += messages.back().size;
  }
}

Bytes all_pieces(const Transfer& transfer, const std::vector<Bytes>& splits) {
  return splits.empty() ? transfer.piece * transfer.members
                        : std::reduce(splits.begin(), splits.end());
}

}  // namespace

Bytes Transfer::send_size() const {
  using enum Collective;
  if (kind == OperationKind::receive) return 0;
  if ((is(broadcast) || is(scatter) || is(send)) && place != peer) return 0;
  return is(reduce_scatter) || is(alltoall) || is(scatter) ? all_pieces(*this, send_splits) : piece;
}

Bytes Transfer::receive_size() const {
  using enum Collective;
  if (kind == OperationKind::send) return 0;
  if ((is(reduce) || is(gather)) && place != peer) return 0;
  if (is(send) && place != (peer + 1) % members) return 0;
  return is(all_gather) || is(alltoall) || is(gather) ? all_pieces(*this, receive_splits) : piece;
}

std::vector<Message> messages_of(const Transfer& transfer) {
  using enum Collective;
  std::vector<Message> messages;
  const auto to = [&](int peer) {
    messages.push_back({true, peer, transfer.send_offset, transfer.piece});
  };
  const auto from = [&](int peer) {
    messages.push_back({false, peer, transfer.receive_offset, transfer.piece});
  };
  const int members = transfer.members;
  const bool is_root = transfer.place == transfer.peer;
  if (transfer.kind == OperationKind::send || transfer.is(gather)) to(transfer.peer);
  if (transfer.is(all_gather) || (transfer.is(broadcast) && is_root)) to(Message::everyone);
  if (transfer.is(sendrecv) || (transfer.is(send) && is_root)) to((transfer.place + 1) % members);
  if (transfer.is(alltoall) || (transfer.is(scatter) && is_root)) {
    add_pieces(transfer, true, messages);
  }
  if (transfer.kind == OperationKind::receive || transfer.is(broadcast) || transfer.is(scatter) ||
      (transfer.is(send) && transfer.place == (transfer.peer + 1) % members)) {
    from(transfer.peer);
  }
  if (transfer.is(sendrecv)) from((transfer.place + members - 1) % members);
  if (transfer.is(all_gather) || transfer.is(alltoall) || (transfer.is(gather) && is_root)) {
    add_pieces(transfer, false, messages);
  }
  return messages;
}

std::vector<std::span<const Batch>> steps_of(const Script& script) {
  std::vector<std::span<const Batch>> steps;
  for (const Batch& batch : script.batches) {
    if (steps.empty() || steps.back().front().step != batch.step) {
      steps.emplace_back(&batch, 1);
    } else {
      steps.back() = {steps.back().data(), steps.back().size() + 1};
    }
  }
  return steps;
}

}  // namespace collsim::replay
