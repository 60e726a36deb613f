#pragma once

#include <memory>

#include "collsim/simulator/engine/engine.hpp"
#include "collsim/simulator/lowering/loads.hpp"
#include "collsim/simulator/lowering/overlaps.hpp"
#include "collsim/simulator/lowering/transport.hpp"

namespace collsim {

/// What streams that start together put on the resources.
struct Traffic {
  Loads& loads;
  Overlaps overlaps;
};

/// A pipelined schedule taken as a whole, at a cost that grows with its hops and not its bytes.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  virtual void add_to(Traffic& traffic) = 0;

  /// The longest path through the slices. `traffic` also holds the streams beside it.
  virtual Seconds duration(Traffic& traffic) = 0;
};

/// Nothing for a schedule that is only a list of transfers. The arguments must outlive the stream.
std::unique_ptr<Stream> make_stream(const Schedule& schedule, const Call& call,
                                    Transport& transport);

std::unique_ptr<Stream> make_stream(const Rings& rings, const Call& call, Transport& transport);
std::unique_ptr<Stream> make_stream(const Bruck& bruck, const Call& call, Transport& transport);
std::unique_ptr<Stream> make_stream(const Pipelines& pipelines, Transport& transport);
std::unique_ptr<Stream> make_stream(const Exchange& exchange, const Call& call,
                                    Transport& transport);
std::unique_ptr<Stream> make_stream(const Rounds& rounds, Transport& transport);

/// Adds streams that start together to the engine, as one activity each, and what they carry to
/// the empty `loads`.
std::vector<ActivityId> lower_streams(std::span<const std::unique_ptr<Stream>> streams,
                                      Engine& engine, Loads& loads);

inline std::span<const Demand> demands_of(const Leg& leg) {
  return {leg.demands.data(), leg.demands.size()};
}

/// The time for each of `slices` slices on a leg, when all that `loads` holds flows meanwhile.
Seconds service_time(const Leg& leg, const Loads& loads, double slices);

/// The mean time between `slices` slices that could follow each other at `gap`, when only `window`
/// may be under way for each `round_trip`.
Seconds windowed_gap(Seconds gap, Seconds round_trip, int window, std::int64_t slices);

}  // namespace collsim
