// Each rank keeps a clock. A message starts at the later clock of its two ends, and lasts as long
// as its busiest resource needs for all that the round puts on it. Of rounds that repeat, the
// second time stands for all later ones.

#include <algorithm>
#include <unordered_map>

#include "collsim/simulator/lowering/stream.hpp"

namespace collsim {
namespace {

struct Usage {
  double total = 0;
  double in_round = 0;
  /// All streams' load over this one's. Those beside it are taken to be busy when it is.
  double crowding = 1;
};

using Usages = std::unordered_map<ResourceId, Usage>;

class RoundTimer : public RoundWriter {
 public:
  RoundTimer(const Mover& mover, Transport& transport, Usages& usages)
      : mover_(mover),
        transport_(transport),
        usages_(usages),
        clocks_(transport.communicator().ranks()) {}

  /// A copy engine's or a core's message has work on one leg only, so its legs can be added up.
  void send(const Message& message) override {
    Running running{.from = message.from, .to = message.to};
    running.end = std::max(clocks_[message.from], clocks_[message.to]);
    if (message.bytes > 0) {
      const HopCost cost = transport_.price(
          {message.from, message.to, 0, static_cast<double>(message.bytes), mover_});
      running.end += cost.latency;
      for (const Leg& leg : cost.legs) {
        running.end += leg.overhead;
        running.shortest += leg.shortest;
        for (const Demand& demand : leg.demands) {
          auto& entry = *usages_.try_emplace(demand.resource).first;
          entry.second.total += demand.amount * times_;
          entry.second.in_round += demand.amount;
          used_.push_back(&entry);
        }
      }
    }
    running.end_of_used = used_.size();
    running_.push_back(running);
  }

  void end_round() override {
    const std::vector<double>& capacities = transport_.resources().capacities();
    std::size_t next = 0;
    for (const Running& running : running_) {
      Seconds work = running.shortest;
      for (; next < running.end_of_used; ++next) {
        const auto& [resource, usage] = *used_[next];
        work = std::max(work, Seconds(usage.in_round * usage.crowding / capacities[resource]));
      }
      for (const int rank : {running.from, running.to}) {
        clocks_[rank] = std::max(clocks_[rank], running.end + work);
      }
      latest_ = std::max(latest_, running.end + work);
    }
    for (auto* entry : used_) entry->second.in_round = 0;
    used_.clear();
    running_.clear();
  }

  void repeat(std::int64_t times, const std::function<void(std::int64_t)>& write) override {
    if (times > 0) write(0);
    if (times <= 1) return;
    const Seconds start = latest_;
    times_ *= static_cast<double>(times - 1);
    write(1);
    times_ /= static_cast<double>(times - 1);
    const Seconds skipped = (latest_ - start) * (times - 2);
    for (Seconds& clock : clocks_) clock += skipped;
    latest_ += skipped;
  }

  Seconds latest() const { return latest_; }

 private:
  struct Running {
    int from;
    int to;
    Seconds end{};  ///< if its work took no time
    Seconds shortest{};
    std::size_t end_of_used = 0;
  };

  Mover mover_;
  Transport& transport_;
  Usages& usages_;
  std::vector<Seconds> clocks_;
  Seconds latest_{};
  double times_ = 1;
  std::vector<Running> running_;
  std::vector<Usages::value_type*> used_;
};

class RoundStream : public Stream {
 public:
  RoundStream(const Rounds& rounds, Transport& transport)
      : rounds_(rounds), transport_(transport), alone_(time_with(usages_)) {}

  void add_to(Traffic& traffic) override {
    std::vector<Demand> totals;
    totals.reserve(usages_.size());
    for (const auto& [resource, usage] : usages_) totals.push_back({resource, usage.total});
    std::ranges::sort(totals, {}, &Demand::resource);
    traffic.loads.add(totals, 1);
  }

  Seconds duration(Traffic& traffic) override {
    const Loads& loads = traffic.loads;
    Usages crowded;
    for (const auto& [resource, usage] : usages_) {
      if (usage.total > 0 && loads.amount(resource) > usage.total * (1 + 1e-9)) {
        crowded[resource].crowding = loads.amount(resource) / usage.total;
      }
    }
    return crowded.empty() ? alone_ : time_with(crowded);
  }

 private:
  Seconds time_with(Usages& usages) {
    RoundTimer timer(rounds_.mover, transport_, usages);
    rounds_.write(timer);
    return timer.latest();
  }

  const Rounds& rounds_;
  Transport& transport_;
  Usages usages_;
  Seconds alone_;
};

}  // namespace

std::unique_ptr<Stream> make_stream(const Rounds& rounds, Transport& transport) {
  return std::make_unique<RoundStream>(rounds, transport);
}

}  // namespace collsim
