// The longest path through a chain's or tree's slices, taken in a few batches. A batch leaves a leg
// once its last slice has come and been served, and once the leg has served them all.

#include <algorithm>
#include <cmath>
#include <map>

#include "collsim/simulator/lowering/stream.hpp"

namespace collsim {
namespace {

using Batched = Overlaps::Batched;
using Stage = Overlaps::Stage;
constexpr int batches = Overlaps::batches;

class PipelineStream : public Stream {
 public:
  PipelineStream(const Pipelines& set, Transport& transport) : set_(set), transport_(transport) {
    std::map<Hops, std::size_t> known;
    for (const Pipeline& pipeline : set.pipelines) {
      const auto [entry, is_new] = known.try_emplace(pipeline.hops, distinct_.size());
      if (is_new) {
        const Cut cut(static_cast<double>(pipeline.range.size), set.carrier.slicing);
        distinct_.push_back({&pipeline, cut, Overlaps::batch_sizes(cut.slices())});
      }
      ++distinct_[entry->second].copies;
    }
  }

  void add_to(Traffic& traffic) override {
    first_stage_ = traffic.overlaps.stages().size();
    for (const auto& [pipeline, cut, sizes, copies] : distinct_) {
      for (const Hop& hop : *pipeline->hops) {
        const HopCost cost = transport_.price({hop.from, hop.to, pipeline->channel, cut.slice_bytes,
                                               set_.carrier.mover, cut.slices_in_message});
        for (const Leg& leg : cost.legs) {
          traffic.loads.add(demands_of(leg), static_cast<double>(cut.slices()) * copies);
          traffic.overlaps.add(sizes, leg.overhead, leg.shortest, demands_of(leg), copies);
        }
        hops_.push_back({cost.legs.size(), cost.latency.count(), cost.flight.count()});
      }
    }
  }

  Seconds duration(Traffic& traffic) override {
    double longest = 0;
    auto priced = hops_.begin();
    std::span<Stage> stages = traffic.overlaps.stages().subspan(first_stage_);
    std::vector<Batched> arrivals;
    std::vector<double> reduced;
    for (const Distinct& distinct : distinct_) {
      arrivals.assign(transport_.communicator().endpoints(), {});
      reduced.assign(arrivals.size(), 0);
      for (const Hop& hop : *distinct.pipeline->hops) {
        Batched times = arrivals[hop.from];
        if (set_.reduces_first && hop.effect == Effect::copy) {
          for (double& time : times) time = std::max(time, reduced[hop.from]);
        }
        cross(stages.first(priced->stages), *priced, distinct.cut, times);
        Batched& known = arrivals[hop.to];
        for (int b = 0; b < batches; ++b) known[b] = std::max(known[b], times[b] + priced->latency);
        if (hop.effect == Effect::reduce) reduced[hop.to] = known.back();
        longest = std::max(longest, known.back());
        stages = stages.subspan(priced++->stages);
      }
    }
    return Seconds(longest);
  }

 private:
  struct Distinct {
    const Pipeline* pipeline;
    Cut cut;
    Batched sizes;
    int copies = 0;
  };
  struct PricedHop {
    std::size_t stages;
    double latency;
    double flight;
  };

  /// Turns the times at which each batch is ready into those at which it leaves the last stage.
  static void cross(std::span<Stage> stages, const PricedHop& hop, const Cut& cut, Batched& times) {
    Batched round_trip;
    round_trip.fill(hop.latency + hop.flight);
    for (const Stage& stage : stages) {
      for (int b = 0; b < batches; ++b) round_trip[b] += stage.overhead + stage.working[b];
    }
    for (Stage& stage : stages) {
      double free = 0;
      double ready_before = 0;
      for (int b = 0; b < batches; ++b) {
        const double size = (*stage.sizes)[b];
        stage.begin[b] = stage.end[b] = free;
        if (size > 0) {
          const Seconds service(stage.overhead + stage.working[b]);
          const Seconds gap =
              b == 0 ? service
                     : windowed_gap(service, Seconds(round_trip[b]), cut.window, cut.slices());
          stage.begin[b] = std::max(free, ready_before + (times[b] - ready_before) / size);
          free = std::max({times[b] + service.count(), stage.begin[b] + size * service.count(),
                           free + size * gap.count()});
          // Rates are loads over spans, so a span is never empty.
          stage.end[b] = std::max(free, stage.begin[b] * (1 + 1e-9) + 1e-15);
        }
        ready_before = std::exchange(times[b], free);
      }
    }
  }

  const Pipelines& set_;
  Transport& transport_;
  std::vector<Distinct> distinct_;
  std::vector<PricedHop> hops_;
  std::size_t first_stage_ = 0;
};

}  // namespace

std::unique_ptr<Stream> make_stream(const Pipelines& pipelines, Transport& transport) {
  return std::make_unique<PipelineStream>(pipelines, transport);
}

}  // namespace collsim
