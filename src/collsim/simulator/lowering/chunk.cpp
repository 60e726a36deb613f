#include "collsim/simulator/lowering/chunk.hpp"

#include <unordered_map>

namespace collsim {
namespace {

struct Lowered {
  ActivityId first;
  ActivityId last;
  Seconds latency;
  Seconds flight;
  bool is_awaited = false;
};

}  // namespace

ActivityId lower_chunks(const TransferList& transfers, Transport& transport, Engine& engine,
                        Loads& loads) {
  std::vector<Lowered> lowered;
  lowered.reserve(transfers.size());
  engine.expect(2 * lowered.capacity());
  std::unordered_map<int, std::vector<TransferId>> connections;
  for (TransferId id = 0; id < transfers.size(); ++id) {
    const Transfer& transfer = transfers[id];
    const auto bytes = static_cast<double>(transfer.bytes);
    const HopCost cost =
        transport.price({transfer.from, transfer.to, transfer.channel, bytes, transfer.mover,
                         transfer.slices_in_message, transfer.slices_in_operation});
    Lowered own{-1, -1, cost.latency, cost.flight};
    for (const Leg& leg : cost.legs) {
      const std::span demands(leg.demands.data(), leg.demands.size());
      const ActivityId activity =
          engine.add({leg.overhead, std::max(bytes, 1.0), leg.shortest, demands});
      if (own.first < 0) own.first = activity;
      if (own.last >= 0) engine.depend(activity, own.last);
      own.last = activity;
      loads.add(demands, 1);
    }
    lowered.push_back(own);
    if (transfer.connection < 0) continue;
    std::vector<TransferId>& earlier = connections[transfer.connection];
    if (!earlier.empty() && own.last != own.first)
      engine.depend(own.last, lowered[earlier.back()].last);
    if (transfer.window > 0 && std::ssize(earlier) >= transfer.window) {
      const Lowered& slot = lowered[earlier[earlier.size() - transfer.window]];
      engine.depend(own.first, slot.last, slot.latency + slot.flight);
    }
    earlier.push_back(id);
  }
  for (TransferId id = 0; id < transfers.size(); ++id) {
    for (const Wait& wait : transfers.waits_of(id)) {
      Lowered& awaited = lowered[wait.transfer];
      if (wait.until == Wait::Until::sent) {
        engine.depend(lowered[id].first, awaited.first);
      } else {
        engine.depend(lowered[id].first, awaited.last, awaited.latency);
        awaited.is_awaited = true;
      }
    }
  }
  const ActivityId end = engine.add({});
  for (const Lowered& own : lowered) {
    if (!own.is_awaited) engine.depend(end, own.last, own.latency);
  }
  return end;
}

}  // namespace collsim
