// In a direct exchange all flows run at once, so each lasts as long as its busiest resource is
// busy, plus one slice's passage. An even all-to-all has ranks² flows, but from one site all sites
// with the same layout look alike, except that some are under the same leaves. So one of each
// kind stands for the rest, once as a receiver and once as a sender.

#include <algorithm>
#include <map>
#include <unordered_map>

#include "collsim/simulator/algorithms/direct.hpp"
#include "collsim/simulator/lowering/stream.hpp"

namespace collsim {
namespace {

/// A flow that counts `as_sender` times on its sender's side, and `as_receiver` times on the other.
struct Flow {
  int from;
  int to;
  Bytes bytes;
  double as_sender = 1;
  double as_receiver = 1;
};

class ExchangeStream : public Stream {
 public:
  ExchangeStream(const Exchange& exchange, const Call& call, Transport& transport)
      : exchange_(exchange), call_(call), transport_(transport), group_(transport.communicator()) {}

  void add_to(Traffic& traffic) override {
    for_each_part([&](const Flow& flow, const HopCost& cost, const Cut& cut, int copies) {
      const double slices = static_cast<double>(cut.slices()) * copies;
      for (const Leg& leg : cost.legs) {
        traffic.loads.add(demands_of(leg).first(leg.sender_demands), slices * flow.as_sender);
        traffic.loads.add(demands_of(leg).subspan(leg.sender_demands), slices * flow.as_receiver);
      }
    });
  }

  Seconds duration(Traffic& traffic) override {
    Seconds longest{};
    std::unordered_map<ResourceId, Wire> wires;
    for_each_part([&](const Flow& /*flow*/, const HopCost& cost, const Cut& cut, int /*copies*/) {
      const auto slices = static_cast<double>(cut.slices());
      const Seconds first = service_time(cost.legs.front(), traffic.loads, slices);
      Seconds delay = first + cost.latency;
      Seconds gap = first;
      if (const Leg& leg = cost.legs.back(); cost.legs.size() > 1) {
        const Seconds second = service_time(leg, traffic.loads, slices);
        delay += second;
        gap = std::max(gap, leg.overhead + leg.shortest);
        const Demand busiest = std::ranges::max(demands_of(leg), {}, [&](const Demand& demand) {
          return traffic.loads.busy_time(demand.resource);
        });
        Wire& wire = wires.try_emplace(busiest.resource, Wire{first}).first->second;
        wire = {std::min(wire.start, first), std::max(wire.rest, slices * second + cost.latency)};
      }
      gap = windowed_gap(gap, delay + cost.flight, cut.window, cut.slices());
      longest = std::max(longest, delay + (slices - 1) * gap);
    });
    for (const auto& [resource, wire] : wires) longest = std::max(longest, wire.start + wire.rest);
    return longest;
  }

 private:
  /// What limits some flows' second legs. It sets to work with the first slice of any of them.
  struct Wire {
    Seconds start;
    Seconds rest{};
  };

  template <typename Visit>
  void for_each_part(Visit visit) {
    for_each_flow([&](const Flow& flow) {
      const PairCarrier pair = exchange_.carrier_for(flow.from, flow.to, flow.bytes);
      const Cut cut(static_cast<double>(flow.bytes) / pair.parts, pair.carrier.slicing);
      // Only the choice of NIC sets one part apart from another.
      const int copies = group_.seat(flow.from).site == group_.seat(flow.to).site ? pair.parts : 1;
      // GCC 12.2's vectoriser miscompiles this loop if the move is built inside it.
      Move move{flow.from,   flow.to, 0, cut.slice_bytes, pair.carrier.mover, cut.slices_in_message,
                cut.slices()};
      for (; move.channel < pair.parts; move.channel += copies) {
        visit(flow, transport_.price(move), cut, copies);
      }
    });
  }

  void for_each_flow(const std::function<void(const Flow&)>& visit) const {
    if (call_.collective != Collective::alltoall || call_.pair_sizes) {
      for_each_delivery(call_, group_.ranks(), [&](const Delivery& delivery) {
        visit({delivery.from, delivery.to, delivery.bytes});
      });
      return;
    }
    const Bytes piece = call_.piece(group_.ranks());
    const auto visit_pairs = [&](int from_site, int to_site, double as_sender, double as_receiver) {
      for (const int from : group_.sites()[from_site].ranks) {
        for (const int to : group_.sites()[to_site].ranks) {
          visit({from, to, piece, as_sender, as_receiver});
        }
      }
    };
    std::vector<std::map<int, std::vector<int>>> by_leaves(group_.layouts().size());
    std::vector<int> with_layout(by_leaves.size());
    for (int s = 0; s < group_.site_count(); ++s) {
      const Communicator::Site& site = group_.sites()[s];
      by_leaves[site.layout][site.island->leaf_group].push_back(s);
      ++with_layout[site.layout];
    }
    for (int s = 0; s < group_.site_count(); ++s) {
      const auto stand_in = [&](int other, int count) {
        visit_pairs(s, other, count, 0);
        visit_pairs(other, s, 0, count);
      };
      visit_pairs(s, s, 1, 1);
      const int leaves = group_.sites()[s].island->leaf_group;
      for (int layout = 0; layout < std::ssize(by_leaves); ++layout) {
        const auto& groups = by_leaves[layout];
        int far = with_layout[layout];
        if (const auto own = groups.find(leaves); own != groups.end()) {
          const std::vector<int>& sites = own->second;
          const int near =
              static_cast<int>(sites.size()) - (group_.sites()[s].layout == layout ? 1 : 0);
          if (near > 0) stand_in(sites.front() == s ? sites.back() : sites.front(), near);
          far -= static_cast<int>(sites.size());
        }
        if (far > 0) {
          stand_in(
              (groups.begin()->first == leaves ? groups.rbegin()->second : groups.begin()->second)
                  .front(),
              far);
        }
      }
    }
  }

  const Exchange& exchange_;
  const Call& call_;
  Transport& transport_;
  const Communicator& group_;
};

}  // namespace

std::unique_ptr<Stream> make_stream(const Exchange& exchange, const Call& call,
                                    Transport& transport) {
  return std::make_unique<ExchangeStream>(exchange, call, transport);
}

}  // namespace collsim
