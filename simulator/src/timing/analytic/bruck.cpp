// Bruck's rounds, as in NCCL's PAT. Each rank keeps a clock, and starts a round when it has sent
// the last one and received it:
//
//   ready(rank, round + 1) = max(its last slice has left, its peer's last slice has arrived)
//
// Behind a slow link the ranks drift apart. Different rounds then share it, which `Overlaps`
// settles.

#include "schedule/bruck.hpp"

#include <algorithm>
#include <map>

#include "collsim/core/progress.hpp"
#include "timing/analytic/analytic.hpp"

namespace collsim {
namespace {

bool take_the_same_route(const HopCost& a, const HopCost& b) {
  return std::ranges::equal(a.legs, b.legs, [](const Leg& one, const Leg& other) {
    return std::ranges::equal(demands_of(one), demands_of(other), {}, &Demand::resource,
                              &Demand::resource);
  });
}

class BruckEvaluator : public Evaluator {
 public:
  BruckEvaluator(const Bruck& bruck, const Call& call, Transport& transport)
      : bruck_(bruck),
        call_(call),
        transport_(transport),
        ranks_(transport.communicator().ranks()) {}

  double least_stages() const override {
    const int legs = transport_.communicator().site_count() == ranks_ ? 2 : 1;
    return 1.0 * legs * ranks_ * bruck_rounds(ranks_);
  }

  void add_to(Traffic& traffic) override {
    first_stage_ = traffic.overlaps.stages().size();
    for (int round = 0; round < bruck_rounds(ranks_); ++round) {
      check_stop();
      rounds_.emplace_back();
      for (int rank = 0; rank < ranks_; ++rank) {
        const BruckStep step = bruck_step(bruck_, call_, ranks_, round, rank);
        for (const ByteRange& run : step.runs) {
          if (run.size > 0) add_run(rank, step, static_cast<double>(run.size), traffic);
        }
      }
    }
  }

  Seconds duration(Traffic& traffic) override {
    Overlaps::Stage* stage = traffic.overlaps.stages().data() + first_stage_;
    std::vector<double> ready(ranks_);
    // When each leg of each connection is free again.
    std::vector<std::array<double, 2>> free(ready.size() * bruck_.channels);
    for (const std::vector<Run>& round : rounds_) {
      std::vector<double> next(ranks_);
      for (const Run& run : round) {
        Overlaps::Batched times;
        times.fill(ready[run.from]);
        auto& legs = free[run.from * bruck_.channels + run.channel];
        for (int leg = 0; leg < run.legs; ++leg) {
          stage++->serve(times, legs[leg], {});
          legs[leg] = times.back();
        }
        next[run.from] = std::max(next[run.from], legs.front());
        next[run.to] = std::max(next[run.to], times.back() + run.latency);
      }
      ready = std::move(next);
    }
    return Seconds(std::ranges::max(ready));
  }

 private:
  /// Equal slices on one channel, which stands for the later ones on its route.
  struct Run {
    int from;
    int to;
    int channel;
    int legs;
    double latency;
  };
  struct Route {
    HopCost cost;
    int channel;
    int copies;
  };

  void add_run(int rank, const BruckStep& step, double bytes, Traffic& traffic) {
    routes_.clear();
    Move move{rank, step.peer, 0, bytes / bruck_.channels / step.slices, bruck_.primitive};
    for (; move.channel < bruck_.channels; ++move.channel) {
      const HopCost cost = transport_.price(move);
      const auto known = std::ranges::find_if(
          routes_, [&](const Route& route) { return take_the_same_route(route.cost, cost); });
      if (known != routes_.end()) {
        ++known->copies;
      } else {
        routes_.push_back({cost, move.channel, 1});
      }
    }
    const Overlaps::Batched& sizes =
        sizes_.try_emplace(step.slices, Overlaps::batch_sizes(step.slices)).first->second;
    for (const auto& [cost, channel, copies] : routes_) {
      for (const Leg& leg : cost.legs) {
        traffic.loads.add(demands_of(leg), step.slices * copies);
        traffic.overlaps.add(sizes, move.bytes, leg.overhead, leg.shortest, demands_of(leg),
                             copies);
      }
      rounds_.back().push_back(
          {rank, step.peer, channel, static_cast<int>(cost.legs.size()), cost.latency.count()});
    }
  }

  const Bruck& bruck_;
  const Call& call_;
  Transport& transport_;
  int ranks_;
  std::size_t first_stage_ = 0;
  std::vector<std::vector<Run>> rounds_;
  std::map<int, Overlaps::Batched> sizes_;  ///< by the number of slices
  std::vector<Route> routes_;
};

}  // namespace

std::unique_ptr<Evaluator> make_evaluator(const Bruck& bruck, const Call& call,
                                          Transport& transport) {
  return std::make_unique<BruckEvaluator>(bruck, call, transport);
}

}  // namespace collsim
