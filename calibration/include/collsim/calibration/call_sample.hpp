#pragma once

#include <map>
#include <optional>

#include "collsim/replay/result.hpp"
#include "collsim/simulator/libraries/communicator.hpp"
#include "collsim/simulator/schedule/call.hpp"

namespace collsim {

/// A call on a layout of nodes. Calls with equal keys are taken to last equally long.
struct DistinctCall {
  DistinctCall(const Call& call, const Communicator& group);

  Collective collective;
  Bytes size;
  DataType data_type;
  int root;
  std::vector<std::vector<Bytes>> pair_sizes;  ///< of an uneven all-to-all
  std::vector<int> nodes;  ///< each member's, numbered from 0 in the order in which they occur

  friend auto operator<=>(const DistinctCall&, const DistinctCall&) = default;
};

/// A trace for a small job, which makes a large one's distinct calls one at a time.
class CallSample {
 public:
  explicit CallSample(replay::JobShape job) : job_(std::move(job)) {}

  /// Takes the call if the job has room for its layout, and otherwise a probe: the same call among
  /// as many of its members as fit.
  void add(const Call& call, const Communicator& group);
  /// Adds probes of other sizes on layouts that have too few for a fit.
  void add_sizes();

  bool empty() const { return entries_.empty(); }
  Trace trace() const;
  /// The transit of each call that was taken whole, from the replay of trace().
  std::map<DistinctCall, Seconds> times_in(const Trace& replayed) const;
  /// Whether a point of that replay has equal pieces, as a fit takes them to be.
  bool is_even(const replay::MeasuredPoint& point) const;

 private:
  struct Entry {
    std::vector<int> members;  ///< ranks of the job
    bool is_whole;
  };

  std::vector<int> binding(const std::vector<int>& nodes, const Communicator& group) const;

  replay::JobShape job_;
  std::map<DistinctCall, Entry> entries_;
};

}  // namespace collsim
