#include "collsim/simulator/engine/engine.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "collsim/core/error.hpp"

namespace collsim {
namespace {

constexpr std::chrono::days horizon(20);

void check_horizon(Seconds time) {
  if (time <= horizon) return;
  throw InputError("the simulation runs past the limit of {} days. Check the sizes and rates",
                   horizon.count());
}

Ticks to_ticks(Seconds time) {
  ensure(time.count() >= 0, "a time is negative or not a number");
  check_horizon(time);
  return Ticks(std::llround(time.count() * 1e12));
}

template <typename Item>
void make_room(std::vector<Item>& items, std::size_t more) {
  if (items.size() + more > items.capacity()) items.reserve(2 * items.size() + more);
}

}  // namespace

Engine::Engine(std::span<const double> capacities, Solve solve) : solve_(solve) {
  resources_.reserve(capacities.size());
  for (const double capacity : capacities) resources_.push_back({.capacity = capacity});
}

void Engine::expect(std::size_t activities) {
  make_room(states_, activities);
  make_room(uses_, 3 * activities);
  make_room(successors_, 2 * activities);
}

ActivityId Engine::add(const Activity& activity) {
  ensure(activity.work > 0, "an activity needs work to share by");
  const auto id = static_cast<ActivityId>(states_.size());
  const auto first_use = static_cast<int>(uses_.size());
  double alone = activity.shortest.count();
  for (const Demand& demand : activity.demands) {
    if (demand.amount <= 0) continue;
    uses_.push_back({demand.resource, id, demand.amount / activity.work});
    alone = std::max(alone, demand.amount / resources_[demand.resource].capacity);
  }
  states_.push_back({.latency = to_ticks(activity.latency),
                     .work_left = alone > 0 ? activity.work : 0,
                     .bound = alone > 0 ? activity.work / alone : 0,
                     .first_use = first_use,
                     .end_use = static_cast<int>(uses_.size())});
  return id;
}

void Engine::depend(ActivityId later, ActivityId earlier, Seconds lag) {
  int& first = states_[earlier].first_successor;
  successors_.push_back({later, first, to_ticks(lag)});
  first = static_cast<int>(successors_.size()) - 1;
  ++states_[later].blockers;
}

void Engine::hold(Demand part, ActivityId from, ActivityId until) {
  while (std::ssize(holdings_) <= part.resource) {
    holdings_.push_back({resources_[holdings_.size()].capacity});
  }
  hold_changes_.push_back({from, part});
  hold_changes_.push_back({until, {part.resource, -part.amount}});
  states_[from].changes_holds = states_[until].changes_holds = true;
}

void Engine::run(const std::function<std::string(ActivityId)>& name) {
  std::ranges::stable_sort(hold_changes_, {}, &HoldChange::activity);
  for (ActivityId id = 0; id < std::ssize(states_); ++id) {
    if (states_[id].blockers == 0) schedule(id, states_[id].latency);
  }
  while (!events_.empty()) {
    now_ = events_.top().time;
    while (!events_.empty() && events_.top().time == now_) {
      const Event event = events_.top();
      events_.pop();
      const State& state = states_[event.activity];
      if (event.version != state.version) continue;
      ++event_count_;
      if (state.phase == Phase::waiting && state.work_left > 0) {
        start(event.activity);
      } else {
        finish(event.activity);
      }
    }
    share();
  }
  report_unfinished(name);
}

void Engine::schedule(ActivityId id, Ticks delay) {
  check_horizon(now_ + delay);
  events_.push({now_ + delay, id, ++states_[id].version});
}

void Engine::start(ActivityId id) {
  State& state = states_[id];
  state.phase = Phase::working;
  state.time = now_;
  for (int u = state.first_use; u < state.end_use; ++u) {
    Resource& resource = resources_[uses_[u].resource];
    uses_[u].next = resource.first_use;
    if (resource.first_use >= 0) uses_[resource.first_use].previous = u;
    resource.first_use = u;
    resource.ceiling += uses_[u].weight * state.bound;
  }
  mark(id);
}

void Engine::finish(ActivityId id) {
  State& state = states_[id];
  for (int u = state.first_use; u < state.end_use; ++u) {
    const Use& use = uses_[u];
    Resource& resource = resources_[use.resource];
    if (is_contended(resource)) freed_.push_back(use.resource);
    (use.previous >= 0 ? uses_[use.previous].next : resource.first_use) = use.next;
    if (use.next >= 0) uses_[use.next].previous = use.previous;
    resource.ceiling = resource.first_use < 0 ? 0 : resource.ceiling - use.weight * state.bound;
  }
  if (state.changes_holds) change_holds(id);
  state.phase = Phase::done;
  state.time = now_;
  for (int s = state.first_successor; s >= 0; s = successors_[s].next) {
    State& later = states_[successors_[s].activity];
    later.time = std::max(later.time, now_ + successors_[s].lag);
    if (--later.blockers == 0) schedule(successors_[s].activity, later.time - now_ + later.latency);
  }
}

void Engine::change_holds(ActivityId id) {
  for (const HoldChange& change :
       std::ranges::equal_range(hold_changes_, id, {}, &HoldChange::activity)) {
    Holding& holding = holdings_[change.part.resource];
    holding.held += change.part.amount;
    resources_[change.part.resource].capacity =
        std::max(holding.capacity - holding.held, least_share * holding.capacity);
    freed_.push_back(change.part.resource);
  }
}

/// A resource that its users cannot fill couples none of them.
bool Engine::is_contended(const Resource& resource) const {
  return solve_ == Solve::full || resource.ceiling > resource.capacity * (1 + 1e-9);
}

void Engine::mark(ActivityId id) {
  if (!std::exchange(states_[id].marked, true)) marked_.push_back(id);
}

void Engine::mark_users(ResourceId id) {
  for (int u = resources_[id].first_use; u >= 0; u = uses_[u].next) mark(uses_[u].activity);
}

/// Solves once for all that started or finished at this instant.
void Engine::share() {
  for (const ResourceId id : freed_) mark_users(id);
  freed_.clear();
  for (ActivityId id = 0; solve_ == Solve::full && id < std::ssize(states_); ++id) {
    if (states_[id].phase == Phase::working) mark(id);
  }
  fair_share_.clear();
  // The list grows as it is walked, until it holds everything connected.
  for (std::size_t i = 0; i < marked_.size(); ++i) {
    const State& state = states_[marked_[i]];
    fair_share_.add_flow(state.bound);
    for (int u = state.first_use; u < state.end_use; ++u) {
      Resource& resource = resources_[uses_[u].resource];
      if (!is_contended(resource)) continue;
      if (resource.slot < 0) {
        resource.slot = fair_share_.add_resource(resource.capacity);
        slotted_.push_back(uses_[u].resource);
        mark_users(uses_[u].resource);
      }
      fair_share_.add_demand({resource.slot, uses_[u].weight});
    }
  }
  const std::span<const double> rates = fair_share_.solve();
  for (std::size_t i = 0; i < marked_.size(); ++i) set_rate(marked_[i], rates[i]);
  for (const ResourceId id : slotted_) resources_[id].slot = -1;
  slotted_.clear();
  marked_.clear();
}

void Engine::set_rate(ActivityId id, double rate) {
  State& state = states_[id];
  state.marked = false;
  if (std::abs(rate - state.rate) <= 1e-12 * rate) return;
  state.work_left =
      std::max(0.0, state.work_left - state.rate * Seconds(now_ - state.time).count());
  state.time = now_;
  state.rate = rate;
  schedule(id, to_ticks(Seconds(state.work_left / rate)));
}

void Engine::report_unfinished(const std::function<std::string(ActivityId)>& name) const {
  const auto stuck =
      std::ranges::find_if(states_, [](const State& state) { return state.phase != Phase::done; });
  if (stuck == states_.end()) return;
  std::vector<ActivityId> waits_for(states_.size(), -1);
  for (ActivityId id = 0; id < std::ssize(states_); ++id) {
    if (states_[id].phase == Phase::done) continue;
    for (int s = states_[id].first_successor; s >= 0; s = successors_[s].next) {
      waits_for[successors_[s].activity] = id;
    }
  }
  // Enough steps along the waits end on a cycle, or at work that gets no bandwidth.
  auto culprit = static_cast<ActivityId>(stuck - states_.begin());
  for (std::size_t i = 0; i < states_.size() && waits_for[culprit] >= 0; ++i) {
    culprit = waits_for[culprit];
  }
  if (waits_for[culprit] < 0) {
    throw InputError("{} can never finish: it needs a link that carries nothing", name(culprit));
  }
  constexpr std::size_t most_named = 12;
  std::vector<std::string> cycle{name(culprit)};
  ActivityId id = waits_for[culprit];
  for (; id != culprit && cycle.size() < most_named; id = waits_for[id]) cycle.push_back(name(id));
  cycle.push_back(id == culprit ? name(culprit) : "... the first");
  throw InputError("deadlock: {}", fmt::join(cycle, " waits for "));
}

}  // namespace collsim
