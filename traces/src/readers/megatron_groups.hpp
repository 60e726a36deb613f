#pragma once

#include <map>

#include "collsim/traces/spacing.hpp"
#include "collsim/traces/trace.hpp"

namespace collsim::traces {

enum class Parallelism : std::uint8_t { tp, dp, pp, ep, ep_dp, ep_tp, all };

/// The groups of a job whose ranks count tensor-parallel first, then expert-, data- and
/// pipeline-parallel, as in Megatron-LM. Experts are spread within the data-parallel groups.
class MegatronGroups {
 public:
  /// Sets the trace's ranks. `ep` must divide `dp`.
  MegatronGroups(Trace& trace, int tp, int dp, int pp, int ep);

  /// Its index in the trace, which gets the group when it is first asked for.
  int group(Parallelism role);
  int size(Parallelism role) const { return shape_of(role).size; }

 private:
  Spacing shape_of(Parallelism role) const;

  Trace& trace_;
  int tp_;
  int dp_;
  int pp_;
  int ep_;
  std::map<Parallelism, int> indices_;
};

}  // namespace collsim::traces
