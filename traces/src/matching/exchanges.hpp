#pragma once

#include <map>

#include "matching/alignment.hpp"

namespace collsim::traces {

/// One recorded rank's side of an exchange.
struct ExchangeSide {
  int program = 0;
  /// Of a pair: whether this side sends or receives, and the other's place.
  std::optional<std::pair<OperationKind, int>> end;
  std::vector<int> operations;  ///< by call, or -1 where this side has no record of it
  /// What to add to this side's times to have them on the first side's clock.
  std::optional<Seconds> clock_offset;
};

/// The calls that some ranks make together, in order: a communicator's collectives and barriers,
/// or the messages from one of its members to another.
struct Exchange {
  std::vector<ExchangeSide> sides;
  std::vector<CallMark> calls;
};

/// By program and operation: the call's number in its communicator.
using CallNumbers = std::vector<std::map<int, std::int64_t>>;

struct Matching {
  bool must_agree = true;       ///< as for `align_calls`
  bool has_exact_sizes = true;  ///< so that records of other sizes are of other calls
};

/// Finds which of the ranks' records are of the same call. Each program has one rank.
std::vector<Exchange> match_exchanges(const Trace& trace, const CallNumbers& numbers,
                                      Matching matching);

}  // namespace collsim::traces
