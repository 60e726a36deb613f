// The longest path through a chain's or tree's slices. They are taken in a few batches, so the cost
// does not grow with their number.

#include <algorithm>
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
          traffic.overlaps.add(sizes, cut.slice_bytes, leg.overhead, leg.shortest, demands_of(leg),
                               copies);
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
    std::vector<Batched> copied;
    std::vector<double> reduced;
    for (const Distinct& distinct : distinct_) {
      arrivals.assign(transport_.communicator().endpoints(), {});
      copied.assign(arrivals.size(), {});
      reduced.assign(arrivals.size(), 0);
      for (const Hop& hop : *distinct.pipeline->hops) {
        Batched times = arrivals[hop.from];
        if (hop.effect == Effect::reduce) {
          for (int b = 0; b < batches; ++b) times[b] = std::max(times[b], copied[hop.to][b]);
        } else if (set_.reduces_first) {
          for (double& time : times) time = std::max(time, reduced[hop.from]);
        }
        cross(stages.first(priced->stages), *priced, distinct.cut, times);
        Batched& known = arrivals[hop.to];
        for (int b = 0; b < batches; ++b) known[b] = std::max(known[b], times[b] + priced->latency);
        if (hop.effect == Effect::reduce) reduced[hop.to] = known.back();
        if (hop.effect == Effect::copy) copied[hop.to] = known;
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
      Batched gaps{};
      for (int b = 1; b < batches && cut.slices() > cut.window; ++b) {
        const Seconds service(stage.overhead + stage.working[b]);
        gaps[b] = windowed_gap(service, Seconds(round_trip[b]), cut.window, cut.slices()).count();
      }
      stage.serve(times, 0, gaps);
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
