#pragma once

#include <map>

#include "collsim/traces/trace.hpp"

namespace collsim {

/// A rank's communicator in one group.
struct GroupMembership {
  int number = 0;  ///< of the communicator. 0 is all ranks in order, if there is no other
  const std::vector<int>* ranks = nullptr;
  int place = 0;
};

/// By rank, then by group.
std::vector<std::map<int, GroupMembership>> memberships_by_rank(const Trace& trace);

/// A call that a rank takes part in.
struct OrderedCall {
  int rank = 0;  ///< whose operation it is: for a rank that was not recorded, another member's
  int operation = 0;
  Bytes size = 0;         ///< the mean of what the members state, or 0
  bool is_timed = false;  ///< by every recorded member
};

/// By rank, recorded or not: its calls in one order that all ranks share, and that no dependency
/// contradicts. It is the order in which they start in a rough run of the trace, which must be
/// valid.
std::vector<std::vector<OrderedCall>> order_calls(const Trace& trace);

}  // namespace collsim
