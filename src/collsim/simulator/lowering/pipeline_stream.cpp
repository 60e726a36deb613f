// The longest path through a chain's or tree's slices, from the times of only the first and the
// last slice on each leg. Legs share a link only while they overlap, and on a short message the
// levels of a tree hardly do. So the times are found in rounds: each shares the links by the
// overlaps of the round before.

#include <algorithm>
#include <map>
#include <numeric>

#include "collsim/simulator/lowering/stream.hpp"

namespace collsim {
namespace {

constexpr int rounds = 4;

struct Span {
  double first = 0;
  double last = 0;
};

class PipelineStream : public Stream {
 public:
  PipelineStream(const Pipelines& set, Transport& transport) : set_(set), transport_(transport) {
    std::map<Hops, std::size_t> known;
    for (const Pipeline& pipeline : set.pipelines) {
      const auto [entry, is_new] = known.try_emplace(pipeline.hops, distinct_.size());
      if (is_new) {
        distinct_.push_back(
            {&pipeline, Cut(static_cast<double>(pipeline.range.size), set.carrier.slicing)});
      }
      ++distinct_[entry->second].copies;
    }
    for (const Distinct& pipeline : distinct_) price(pipeline);
  }

  void add_loads(Loads& loads) override {
    for (const Use& use : uses_) loads.add({&use.total, 1}, 1);
  }

  Seconds duration(const Loads& loads) override {
    std::ranges::stable_sort(uses_, {}, [](const Use& use) { return use.total.resource; });
    double longest = place_in_time();
    for (int round = 1; round < rounds; ++round) {
      share_links(loads, round);
      longest = place_in_time();
    }
    return Seconds(longest);
  }

 private:
  struct Distinct {
    const Pipeline* pipeline;
    Cut cut;
    int copies = 0;
  };
  struct Stage {
    double overhead;
    double alone;    ///< a slice's work with the links to itself
    double working;  ///< and with them shared
    double shared = 0;
    double slices;
    Span active;
  };
  struct PricedHop {
    int stages;
    double latency;
    double flight;
  };
  struct Use {
    Demand total;
    int stage;
  };

  void price(const Distinct& distinct) {
    const auto slices = static_cast<double>(distinct.cut.slices());
    for (const Hop& hop : *distinct.pipeline->hops) {
      const HopCost cost =
          transport_.price({hop.from, hop.to, distinct.pipeline->channel, distinct.cut.slice_bytes,
                            set_.carrier.mover, distinct.cut.slices_in_message});
      for (const Leg& leg : cost.legs) {
        double alone = leg.shortest.count();
        for (const Demand& demand : leg.demands) {
          const double amount = demand.amount * distinct.copies;
          alone = std::max(alone, amount / transport_.resources().capacities()[demand.resource]);
          if (amount > 0)
            uses_.push_back({{demand.resource, amount * slices}, static_cast<int>(stages_.size())});
        }
        stages_.push_back(
            {.overhead = leg.overhead.count(), .alone = alone, .working = alone, .slices = slices});
      }
      hops_.push_back(
          {static_cast<int>(cost.legs.size()), cost.latency.count(), cost.flight.count()});
    }
  }

  /// Finds when each stage is active at the present rates, and returns the last arrival.
  double place_in_time() {
    double longest = 0;
    auto priced = hops_.begin();
    auto stage = stages_.begin();
    std::vector<Span> arrivals;
    std::vector<double> reduced;
    for (const Distinct& distinct : distinct_) {
      arrivals.assign(transport_.communicator().endpoints(), {});
      reduced.assign(arrivals.size(), 0);
      for (const Hop& hop : *distinct.pipeline->hops) {
        Span ready = arrivals[hop.from];
        if (set_.reduces_first && hop.effect == Effect::copy) {
          ready.first = std::max(ready.first, reduced[hop.from]);
        }
        const Span arrival = cross(std::span(stage, priced->stages), *priced, distinct.cut, ready);
        Span& known = arrivals[hop.to];
        known = {std::max(known.first, arrival.first), std::max(known.last, arrival.last)};
        if (hop.effect == Effect::reduce) reduced[hop.to] = known.last;
        longest = std::max(longest, arrival.last);
        stage += priced++->stages;
      }
    }
    return longest;
  }

  static Span cross(std::span<Stage> stages, const PricedHop& hop, const Cut& cut, Span ready) {
    double round_trip = hop.latency + hop.flight;
    for (const Stage& stage : stages) round_trip += stage.overhead + stage.working;
    for (Stage& stage : stages) {
      const double service = stage.overhead + stage.working;
      const Seconds gap =
          windowed_gap(Seconds(service), Seconds(round_trip), cut.window, cut.slices());
      stage.active.first = ready.first + stage.overhead;
      ready.first += service;
      ready.last = std::max(ready.last + service, ready.first + (stage.slices - 1) * gap.count());
      stage.active.last = std::max(ready.last, stage.active.first * (1 + 1e-9) + 1e-15);
    }
    return {ready.first + hop.latency, ready.last + hop.latency};
  }

  void share_links(const Loads& loads, int round) {
    for (Stage& stage : stages_) stage.shared = stage.alone;
    for (auto first = uses_.begin(); first != uses_.end();) {
      const ResourceId resource = first->total.resource;
      const auto last = std::find_if(
          first, uses_.end(), [&](const Use& use) { return use.total.resource != resource; });
      share_link({first, last}, loads.busy_time(resource).count());
      first = last;
    }
    // More sharing lengthens the overlaps and less shortens them, so later rounds are averaged.
    for (Stage& stage : stages_)
      stage.working = std::lerp(stage.working, stage.shared, round > 2 ? 0.75 : 1.0);
  }

  /// Slows each user of one link to fit all that the link carries while that user is active.
  void share_link(std::span<const Use> uses, double busy) {
    if (std::ranges::all_of(uses, [&](const Use& use) {
          return busy <= stages_[use.stage].alone * stages_[use.stage].slices;
        })) {
      return;
    }
    double own = 0;
    edges_.clear();
    for (int i = 0; i < std::ssize(uses); ++i) {
      own += uses[i].total.amount;
      edges_.emplace_back(stages_[uses[i].stage].active.first, 2 * i);
      edges_.emplace_back(stages_[uses[i].stage].active.last, 2 * i + 1);
    }
    std::ranges::sort(edges_);
    carried_before_.resize(uses.size());
    double carried = 0;
    double rate = 0;
    double now = 0;
    for (const auto& [time, edge] : edges_) {
      carried += rate * (time - std::exchange(now, time));
      const Use& use = uses[edge / 2];
      Stage& stage = stages_[use.stage];
      const double own_rate = use.total.amount / (stage.active.last - stage.active.first);
      rate += edge % 2 == 0 ? own_rate : -own_rate;
      if (edge % 2 == 0) {
        carried_before_[edge / 2] = carried;
      } else {
        const double part = std::clamp((carried - carried_before_[edge / 2]) / own, 0.0, 1.0);
        stage.shared = std::max(stage.shared, part * busy / stage.slices);
      }
    }
  }

  const Pipelines& set_;
  Transport& transport_;
  std::vector<Distinct> distinct_;
  std::vector<PricedHop> hops_;
  std::vector<Stage> stages_;
  std::vector<Use> uses_;
  std::vector<std::pair<double, int>> edges_;
  std::vector<double> carried_before_;
};

}  // namespace

std::unique_ptr<Stream> make_stream(const Pipelines& pipelines, Transport& transport) {
  return std::make_unique<PipelineStream>(pipelines, transport);
}

}  // namespace collsim
