#pragma once

#include "cost/loads.hpp"
#include "cost/transport.hpp"

namespace collsim {

/// One group's part in a call.
struct GroupCall {
  const Call& call;
  const Schedule& schedule;
  Transport& transport;
};

struct Timed {
  Seconds time{};  ///< from the first byte to the last group's end
  std::int64_t events = 0;
};

/// A level of detail. It times groups that start together on idle resources, and adds what they
/// carry to the empty loads.
using TimingModel = Timed (*)(std::span<const GroupCall> groups, Loads& loads);

Timed time_analytically(std::span<const GroupCall> groups, Loads& loads);
Timed time_by_chunks(std::span<const GroupCall> groups, Loads& loads);

TimingModel timing_model_of(Detail detail);

}  // namespace collsim
