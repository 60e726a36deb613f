#pragma once

#include "collsim/traces/trace.hpp"

namespace collsim {

/// An operation, as the ranks of one program run it.
struct CallPart {
  int program = 0;
  int operation = 0;
};

/// A collective, a barrier, or a send with its receive.
struct TraceCall {
  OperationKind kind = OperationKind::collective;  ///< a pair's is `send`
  Collective collective = Collective::all_reduce;  ///< a pair's is `send`
  /// The members' mean where they differ, as in an all-to-all. Nothing if none recorded it.
  std::optional<Bytes> size;
  DataType data_type = DataType::float32;
  int from = 0;  ///< the place of the root, or of the sender
  int to = 0;    ///< the place of the receiver
  /// One for each program that the members run, in the order of their first places. A pair has
  /// the send, then the receive. A rank that was not recorded has none.
  std::vector<CallPart> parts;
  /// The longest transit that the source states, or else the shortest of the members' durations.
  std::optional<Seconds> measured_transit;
};

/// The calls of communicators whose members run the same programs, place for place. Each of them
/// makes every one of these calls, so that the list does not grow with ranks that do the same.
struct CallSeries {
  int group = 0;
  std::vector<int> communicators;  ///< indices into the group's
  /// By place: the program of the rank there, or -1 if it was not recorded.
  std::vector<int> programs;
  std::vector<TraceCall> calls;  ///< collectives and barriers in their order, then the pairs
};

/// Lists each call once. Refuses calls on which the members disagree, or that some never make.
std::vector<CallSeries> list_calls(const Trace& trace);

/// "compute", "send", "receive", "barrier", or the collective's name.
std::string_view verb_of(const Operation& operation);

bool has_root(Collective collective);

/// By rank: the index of its program, or -1 if it was not recorded.
std::vector<int> programs_by_rank(const Trace& trace);

/// For messages: "step.json: rank 3, operation 7 (all_reduce in group 'dp')".
std::string describe_operation(const Trace& trace, CallPart part, int rank);

}  // namespace collsim
