#include "libraries/hccl/servers.hpp"

#include <algorithm>

namespace collsim::hccl {

Servers::Servers(const Communicator& communicator) {
  for (const Communicator::Site& site : communicator.sites()) {
    rows.push_back(site.ranks);
    uneven |= site.ranks.size() != rows.front().size();
  }
  if (uneven) {
    rows.clear();
    for (const Communicator::Site& site : communicator.sites()) {
      for (const int rank : site.ranks) rows.push_back({rank});
    }
  }
  rails = transposed(rows);
}

Servers::Place Servers::place_of(int rank) const {
  for (int rail = 0; rail < width(); ++rail) {
    const auto found = std::ranges::find(rails[rail], rank);
    if (found != rails[rail].end()) return {static_cast<int>(found - rails[rail].begin()), rail};
  }
  throw std::logic_error("a rank is on no server");
}

}  // namespace collsim::hccl
