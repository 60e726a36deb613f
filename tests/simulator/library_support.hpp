#pragma once

#include <array>

#include "collsim/simulator/libraries/libraries.hpp"
#include "collsim/simulator/simulator.hpp"
#include "schedule/verifier.hpp"
#include "support.hpp"

namespace collsim {

inline constexpr std::array every_collective{Collective::all_reduce,     Collective::all_gather,
                                             Collective::reduce_scatter, Collective::broadcast,
                                             Collective::reduce,         Collective::alltoall,
                                             Collective::sendrecv,       Collective::gather,
                                             Collective::scatter,        Collective::send};

/// Verifies every algorithm that the library has for the call.
inline void expect_all_ways_verify(const Planner& planner, const Call& call, int ranks) {
  const std::vector<Plan> plans = planner.alternatives(call);
  EXPECT_FALSE(plans.empty());
  for (const Plan& plan : plans) {
    EXPECT_NO_THROW(verify(expand(plan.schedule, call, ranks), call, ranks))
        << plan.algorithm << " " << name_of(call.collective) << " of " << call.size << " bytes on "
        << ranks << " ranks, root " << call.root;
  }
}

/// An all-to-all in which some pairs send nothing.
inline Call uneven_alltoall(int ranks) {
  std::vector sizes(ranks, std::vector<Bytes>(ranks));
  for (int from = 0; from < ranks; ++from) {
    for (int to = 0; to < ranks; ++to) sizes[from][to] = (3 * from + 5 * to + 1) % 4 * 100;
  }
  return {.collective = Collective::alltoall,
          .size = 300 * Bytes{ranks},
          .pair_sizes = std::make_shared<const std::vector<std::vector<Bytes>>>(std::move(sizes))};
}

inline Prediction predict_on(const System& system, Collective collective, Bytes size,
                             const Profile& profile = prior_profile()) {
  Warnings warnings;
  return Simulator(system, warnings).predict(Call{collective, size}, profile);
}

inline Warnings warnings_of(const System& system) {
  Warnings warnings;
  const Simulator simulator(system, warnings);
  return warnings;
}

/// Matches a number within a fraction of `expected`.
// NOLINTNEXTLINE(readability-identifier-naming): as gMock names matchers
inline auto WithinShare(double expected, double fraction) {
  return ::testing::DoubleNear(expected, fraction * expected);
}

/// Holds each algorithm's time at stream detail to its time at chunk detail.
inline void expect_details_agree(System system, const Call& call, double fraction) {
  Warnings warnings;
  const Explanation streamed = Simulator(system, warnings).explain(call, prior_profile());
  system.detail = Detail::chunk;
  for (const Prediction& way : streamed.alternatives) {
    system.library.algorithm = way.algorithm;
    EXPECT_THAT(
        way.time.count(),
        WithinShare(Simulator(system, warnings).time(call, prior_profile()).count(), fraction))
        << way.algorithm << " " << name_of(call.collective) << " of " << call.size << " bytes";
  }
}

}  // namespace collsim
