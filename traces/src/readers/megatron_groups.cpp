#include "readers/megatron_groups.hpp"

#include "readers/record_values.hpp"

namespace collsim::traces {

MegatronGroups::MegatronGroups(Trace& trace, int tp, int dp, int pp, int ep)
    : trace_(trace), tp_(tp), dp_(dp), pp_(pp), ep_(ep) {
  if (static_cast<double>(tp) * dp * pp > most_trace_ranks) {
    throw InputError("{} x {} x {} ranks are more than the limit of {}. Correct the groups' sizes",
                     tp, dp, pp, most_trace_ranks);
  }
  if (dp % ep != 0) {
    throw InputError(
        "{} expert-parallel ranks do not divide the {} data-parallel ones. Correct one of the two",
        ep, dp);
  }
  trace.ranks = tp * dp * pp;
}

Spacing MegatronGroups::shape_of(Parallelism role) const {
  switch (role) {
    case Parallelism::tp:
      return {"tp", tp_, 1};
    case Parallelism::dp:
      return {"dp", dp_, tp_};
    case Parallelism::pp:
      return {"pp", pp_, tp_ * dp_};
    case Parallelism::ep:
      return {"ep", ep_, tp_};
    case Parallelism::ep_dp:
      return {"ep_dp", dp_ / ep_, tp_ * ep_};
    case Parallelism::ep_tp:
      return {"ep_tp", tp_ * ep_, 1};
    case Parallelism::all:
      break;
  }
  return {"all", trace_.ranks, 1};
}

int MegatronGroups::group(Parallelism role) {
  const auto [found, is_new] = indices_.try_emplace(role, trace_.groups.size());
  if (is_new) trace_.groups.push_back(shape_of(role).among(trace_.ranks));
  return found->second;
}

}  // namespace collsim::traces
