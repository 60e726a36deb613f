#include "cost/incast.hpp"

namespace collsim {

bool has_incast(const Schedule& schedule, const Call& call, const Communicator& group) {
  if (group.site_count() <= 2) return false;
  if (std::holds_alternative<Exchange>(schedule))
    return call.collective == Collective::alltoall || call.collective == Collective::gather;
  const auto* set = std::get_if<Pipelines>(&schedule);
  if (set == nullptr || set->pipelines.empty()) return false;
  // Channels differ only in their ranks, so the first speaks for all.
  std::vector<int> sender_of(group.site_count(), -1);
  for (const Hop& hop : *set->pipelines.front().hops) {
    if (std::max(hop.from, hop.to) >= group.ranks()) continue;
    const int from = group.binding(hop.from).site;
    const int to = group.binding(hop.to).site;
    if (from == to) continue;
    if (const int earlier = std::exchange(sender_of[to], from); earlier >= 0 && earlier != from)
      return true;
  }
  return false;
}

}  // namespace collsim
