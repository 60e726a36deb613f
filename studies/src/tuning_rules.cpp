#include <algorithm>
#include <numeric>

#include "way_timer.hpp"

namespace collsim {
namespace {

/// A size whose way is settled. NCCL tells its tuner the whole buffer's size, as nccl-tests count.
struct Anchor {
  Call call;
  Way way;
  bool is_change = false;
};

Way usual_way(const WayTimer& timer, const Call& call) {
  const Plan plan = timer.usual().plan(call);
  return {plan.algorithm, plan.protocol};
}

std::vector<Anchor> anchors_of(Collective collective, std::span<const TunedCall> tuned,
                               const WayTimer& timer) {
  std::map<Bytes, Anchor> by_size;
  const auto add = [&](Call call, const Way& way, bool is_change) {
    call.size = call.buffer(timer.usual().ranks());
    by_size.try_emplace(call.size, Anchor{call, way, is_change});
  };
  for (const TunedCall& one : tuned) {
    if (one.call.collective != collective || one.call.size == 0) continue;
    add(one.call, (one.is_worth_changing() ? one.best : one.usual).way, one.is_worth_changing());
  }
  try {
    for (const Call& call : usual_tuning_calls(collective, tuned.front().call.data_type))
      add(call, usual_way(timer, call), false);
  } catch (const InputError&) {
    // The settings leave this collective no algorithm, so that the job cannot be using it.
    if (by_size.empty()) return {};
  }
  std::vector<Anchor> anchors;
  anchors.reserve(by_size.size());
  for (auto& [size, anchor] : by_size) anchors.push_back(std::move(anchor));
  return anchors;
}

/// A lone size between two that change goes with one of them, unless it loses by it.
void close_gaps(std::vector<Anchor>& anchors, const WayTimer& timer) {
  for (std::size_t i = 1; i + 1 < anchors.size(); ++i) {
    const Anchor& before = anchors[i - 1];
    const Anchor& after = anchors[i + 1];
    Anchor& gap = anchors[i];
    if (gap.is_change || !before.is_change || !after.is_change) continue;
    const Way fastest = std::ranges::min({gap.way, before.way, after.way}, {}, [&](const Way& way) {
      return timer.time(gap.call, way).time;
    });
    gap = {gap.call, fastest, fastest != gap.way};
  }
}

/// The largest size that keeps the way of `below`: where NCCL changes its pick, or where the two
/// ways' times cross. Six halvings of an octave find it to about a percent.
Bytes last_size_of(const Anchor& below, const Anchor& above, const WayTimer& timer) {
  constexpr int halvings = 6;
  Bytes low = below.call.size;
  Bytes high = above.call.size;
  Call call = below.call;
  for (int i = 0; i < halvings && high - low > 1; ++i) {
    call.size = std::midpoint(low, high);
    const bool keeps = below.is_change || above.is_change
                           ? timer.time(call, below.way).time <= timer.time(call, above.way).time
                           : usual_way(timer, call) == below.way;
    (keeps ? low : high) = call.size;
  }
  return high - 1;
}

}  // namespace

std::vector<TuningRule> rules_for_sizes(Collective collective, std::span<const TunedCall> tuned,
                                        const WayTimer& timer) {
  std::vector<Anchor> anchors = anchors_of(collective, tuned, timer);
  close_gaps(anchors, timer);
  std::vector<TuningRule> rules;
  for (std::size_t i = 0; i < anchors.size(); ++i) {
    const Anchor& anchor = anchors[i];
    if (i > 0 && anchor.way == rules.back().way) {
      rules.back().is_change |= anchor.is_change;
      continue;
    }
    Bytes smallest = 0;
    if (i > 0) {
      smallest = last_size_of(anchors[i - 1], anchor, timer) + 1;
      rules.back().largest = smallest - 1;
    }
    rules.push_back({collective, smallest, std::nullopt, anchor.way, anchor.is_change});
  }
  return rules;
}

}  // namespace collsim
