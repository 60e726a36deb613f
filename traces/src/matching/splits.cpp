#include "matching/splits.hpp"

#include <algorithm>
#include <cmath>

namespace collsim::traces {

std::vector<Bytes> splits_in_proportion(const std::vector<std::int64_t>& weights, Bytes size) {
  if (weights.empty() || std::ranges::min(weights) < 0 ||
      std::ranges::min(weights) == std::ranges::max(weights)) {
    return {};
  }
  double total = 0;
  for (const std::int64_t weight : weights) total += static_cast<double>(weight);
  std::vector<Bytes> splits;
  double passed = 0;
  Bytes shared = 0;
  for (const std::int64_t weight : weights) {
    passed += static_cast<double>(weight);
    const Bytes reached = std::llround(passed / total * static_cast<double>(size));
    splits.push_back(reached - std::exchange(shared, reached));
  }
  return splits;
}

namespace {

const std::vector<int>& communicator_holding(const Group& group, int rank) {
  return *std::ranges::find_if(group.communicators, [&](const std::vector<int>& members) {
    return std::ranges::find(members, rank) != members.end();
  });
}

}  // namespace

void estimate_splits(Trace& trace, std::span<const Exchange> exchanges,
                     const ReceivedBytes& received, Remarks& remarks) {
  for (const Exchange& exchange : exchanges) {
    for (std::size_t c = 0; c < exchange.calls.size(); ++c) {
      std::map<int, Bytes> by_rank;
      std::vector<Communication*> calls;
      bool is_uneven = false;
      for (const ExchangeSide& side : exchange.sides) {
        const auto bytes = received[side.program].find(side.operations[c]);
        if (bytes == received[side.program].end()) continue;
        Program& program = trace.programs[side.program];
        by_rank[program.ranks.front()] = bytes->second;
        calls.push_back(&program.operations[bytes->first].communication);
        is_uneven = is_uneven || bytes->second != calls.back()->size ||
                    bytes->second != by_rank.begin()->second;
      }
      if (!is_uneven) continue;
      const std::vector<int>& members =
          communicator_holding(trace.groups[calls.front()->group], by_rank.begin()->first);
      if (members.size() != by_rank.size()) {
        ++remarks.counts
              ["uneven all-to-alls without splits or without every member's record, taken as even"];
        continue;
      }
      std::vector<std::int64_t> weights;
      weights.reserve(members.size());
      for (const int member : members) weights.push_back(by_rank.at(member));
      for (Communication* call : calls) call->splits = splits_in_proportion(weights, *call->size);
      ++remarks.counts["uneven all-to-alls without splits, shared out as their members received"];
    }
  }
}

}  // namespace collsim::traces
