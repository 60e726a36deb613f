#include "schedule/limits.hpp"

#include "collsim/core/error.hpp"
#include "collsim/simulator/schedule/transfers.hpp"

namespace collsim {

const WorkLimit transfer_limit{
    "transfers",
    TransferList::most_transfers,
    0.4e-6,
    250,
    "Use fewer ranks, a smaller size, or {} stream with a ring or a tree",
    flag::detail};

void WorkLimit::check(double count) const {
  if (count <= most) return;
  const double seconds = count * seconds_each;
  std::string cost = seconds < 600 ? fmt::format("{:.0f} s", seconds)
                                   : fmt::format("{:.1f} hours", seconds / 3600);
  if (bytes_each > 0) cost += fmt::format(" and {:.0f} GiB", count * bytes_each / GiB);
  throw InputError(
      "this would take {:.3g} {}, past the limit of {:.0f}: about {} for each simulation. {}",
      count, pieces, most, cost, fmt::format(fmt::runtime(alternative), flag));
}

}  // namespace collsim
