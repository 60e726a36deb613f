#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <span>
#include <string>
#include <vector>

#include "collsim/core/units.hpp"
#include "collsim/simulator/engine/fair_share.hpp"

namespace collsim {

using ActivityId = int;

/// Waits for its dependencies, then for its latency, and then works.
struct Activity {
  Seconds latency{};
  /// Sharing evens out the rates at which activities do their work.
  double work = 1;
  /// The rate cap, as the time that the work takes on idle resources of any size.
  Seconds shortest{};
  /// What the whole work takes from each resource.
  std::span<const Demand> demands;
};

/// A deterministic discrete-event simulation of activities that share resources max-min fairly.
class Engine {
 public:
  enum class Solve : std::uint8_t {
    incremental,  ///< only the activities that an event is connected to
    full,         ///< all of them at every event: the plain way, which tests compare with
  };

  /// Capacities are amounts for each second.
  explicit Engine(std::span<const double> capacities, Solve solve = Solve::incremental);

  /// Makes room for about so many more, which saves copying millions as they are added.
  void expect(std::size_t activities);

  ActivityId add(const Activity& activity);
  /// `later` is not ready until `lag` after `earlier` has finished.
  void depend(ActivityId later, ActivityId earlier, Seconds lag = {});
  /// Takes part of a resource's capacity away from when `from` finishes until `until` does, which
  /// must depend on it. However much is held, the resource keeps `least_share` of its capacity.
  void hold(Demand part, ActivityId from, ActivityId until);
  static constexpr double least_share = 0.1;

  /// Runs to the end. Work that can never finish is an input error, which `name` describes.
  void run(const std::function<std::string(ActivityId)>& name);

  Ticks finish_time(ActivityId activity) const { return states_[activity].time; }
  std::int64_t event_count() const { return event_count_; }

 private:
  enum class Phase : std::uint8_t { waiting, working, done };

  struct State {
    Ticks latency;
    Ticks time{};  ///< when it is ready; then when its rate last changed; then when it finished
    double work_left;
    double bound;  ///< its rate when alone
    double rate = 0;
    int first_use;
    int end_use;
    int first_successor = -1;
    int blockers = 0;
    std::uint32_t version = 0;
    Phase phase = Phase::waiting;
    bool marked = false;
    bool changes_holds = false;
  };
  struct Use {
    ResourceId resource;
    ActivityId activity;
    double weight;
    int previous = -1;
    int next = -1;
  };
  struct Resource {
    double capacity;
    double ceiling = 0;  ///< the load if every user ran at its bound
    int first_use = -1;
    int slot = -1;  ///< its number in the current solve
  };
  struct Successor {
    ActivityId activity;
    int next;
    Ticks lag;
  };
  struct HoldChange {
    ActivityId activity;
    Demand part;  ///< negative where it is given back
  };
  struct Holding {
    double capacity;  ///< with nothing held
    double held = 0;
  };
  struct Event {
    Ticks time;
    ActivityId activity;
    std::uint32_t version;

    friend auto operator<=>(const Event&, const Event&) = default;
  };

  void start(ActivityId id);
  void finish(ActivityId id);
  void change_holds(ActivityId id);
  void schedule(ActivityId id, Ticks delay);
  bool is_contended(const Resource& resource) const;
  void mark(ActivityId id);
  void mark_users(ResourceId id);
  void share();
  void set_rate(ActivityId id, double rate);
  void report_unfinished(const std::function<std::string(ActivityId)>& name) const;

  Solve solve_;
  Ticks now_{};
  std::int64_t event_count_ = 0;
  std::vector<State> states_;
  std::vector<Use> uses_;
  std::vector<Resource> resources_;
  std::vector<Successor> successors_;
  std::vector<HoldChange> hold_changes_;  ///< by activity, once it runs
  std::vector<Holding> holdings_;         ///< by resource, up to the last one that is ever held
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  std::vector<ActivityId> marked_;
  std::vector<ResourceId> freed_;
  std::vector<ResourceId> slotted_;
  FairShare fair_share_;
};

}  // namespace collsim
