// The plugin draws regions in the plane of size and ranks, each with its algorithm and protocol.

#include "libraries/nccl/aws_tuner.hpp"

#include <algorithm>
#include <cmath>

#include "libraries/nccl/aws_regions.hpp"

namespace collsim::nccl {
namespace {

/// The plugin's stand-in for 0 decides the slope of the edges that start there.
double log_of_size(Bytes size) {
  return std::log2(std::max(static_cast<double>(size), 1e-6));
}

/// A point is inside if an odd number of edges cross its ranks at a smaller size.
bool region_holds(const Region& region, int ranks, Bytes size) {
  constexpr double on_edge = 1e-10;
  const double x = log_of_size(size);
  bool is_inside = false;
  Corner from = region.corners.back();
  for (const Corner to : region.corners) {
    if (from.ranks == ranks && to.ranks == ranks) {
      if (std::min(from.size, to.size) <= size && size <= std::max(from.size, to.size)) return true;
    } else if (std::min(from.ranks, to.ranks) <= ranks && ranks <= std::max(from.ranks, to.ranks)) {
      const double along =
          std::log2(1.0 * ranks / from.ranks) / std::log2(1.0 * to.ranks / from.ranks);
      const double crossing = std::lerp(log_of_size(from.size), log_of_size(to.size), along);
      if (std::abs(crossing - x) < on_edge) return true;
      // A corner counts for only one of its edges.
      if (crossing < x && ranks < std::max(from.ranks, to.ranks)) is_inside = !is_inside;
    }
    from = to;
  }
  return is_inside;
}

}  // namespace

std::optional<Choice> aws_tuner_pick(std::string_view efa, Collective collective, int nodes,
                                     int ranks, Bytes size, std::span<const Choice> allowed) {
  const auto chart = std::ranges::find_if(aws_charts(), [&](const Chart& candidate) {
    return candidate.efa == efa && candidate.collective == collective &&
           candidate.gpus_per_node * nodes == ranks;
  });
  if (nodes <= 2 || chart == aws_charts().end()) return {};
  for (const Region& region : chart->regions) {
    if (std::ranges::count(allowed, region.choice) > 0 && region_holds(region, ranks, size))
      return region.choice;
  }
  return {};
}

}  // namespace collsim::nccl
