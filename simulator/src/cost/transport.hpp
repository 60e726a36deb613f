#pragma once

#include <array>

#include <boost/container/small_vector.hpp>
#include <boost/container/static_vector.hpp>

#include "collsim/simulator/cost/resources.hpp"
#include "collsim/simulator/libraries/planner.hpp"
#include "collsim/simulator/profile/profile_view.hpp"

namespace collsim {

struct Connection;
struct FabricPath;

/// One slice between two endpoints.
struct Move {
  int from;
  int to;
  int channel;
  double bytes;
  Primitive primitive;
  int slices_in_message = 1;
  std::int64_t slices_in_operation = 1;
};

/// A stage that handles one slice at a time: a fixed time, and then work on shared resources.
struct Leg {
  Seconds overhead{};
  Seconds shortest{};
  boost::container::small_vector<Demand, 16> demands;
  std::size_t sender_demands = 0;  ///< those before this index lie on the sender's side
};

/// Inside a node a slice has one leg. Over a network it has two: into a buffer, and on the wire.
struct HopCost {
  boost::container::static_vector<Leg, 2> legs;
  Seconds latency{};  ///< after the last leg, with nothing kept busy
  Seconds flight{};   ///< the links' part of that, which an acknowledgement takes too
};

/// Prices a move from the route that the library gives it and the profile's parameters.
/// Both levels of detail are built on this alone.
class Transport {
 public:
  /// With `latency_only`, bytes cost nothing, which leaves a schedule's latency.
  Transport(const Communicator& communicator, const Wiring& wiring, const Resources& resources,
            ProfileView& profile, bool latency_only = false);

  const Communicator& communicator() const { return communicator_; }
  const Resources& resources() const { return resources_; }

  HopCost price(Move move) { return price(move, nullptr); }
  /// The same, as if its way through the fabric were `path`.
  HopCost price_over(const FabricPath& path, Move move) { return price(move, &path); }

  /// For a move between two sites.
  Connection connection_of(const Move& move) const;
  double amount_on_fabric(Move move);
  /// The highest efficiency by which any move so far has had its bytes on such a link divided.
  double best_efficiency(LinkKind kind) const { return efficiencies_[static_cast<int>(kind)]; }
  double best_fabric_efficiency() const { return efficiencies_.back(); }

 private:
  struct End {
    const Domain* domain;
    const NodeRoutes* routes;
    int layout;
    int device;
    int gpu;
    ProfileView::Part part;
  };

  End end_of(int rank) const;
  HopCost price(Move move, const FabricPath* path);
  NicPair nics_between(int sender, int receiver, int channel) const;
  double fabric_amount(const Move& move, int layout, int nic);
  void add_fabric(const Move& move, NicPair nics, const FabricPath* given, HopCost& cost);
  void price_copy(const Move& move, const End& end, HopCost& cost);
  void price_peer(const Move& move, const End& from, const End& to, HopCost& cost);
  void price_multicast(const Move& move, const End& end, HopCost& cost);
  void price_network(const Move& move, const FabricPath* path, HopCost& cost);
  void add_sending(const Move& move, const End& from, int nic, HopCost& cost);
  void add_receiving(const Move& move, const End& to, int nic, HopCost& cost);
  void add_nic(const Move& move, const End& end, int nic, bool sends, bool staged, HopCost& cost);
  void add_sender(const Move& move, const End& from, Leg& leg, bool is_local = false);
  void add_edge(const Move& move, const End& end, int edge, HopCost& cost);
  void add_path(const Move& move, const End& end, int from, int to, HopCost& cost);
  void limit_to(Parameter block_rate, const Move& move, const End& from, Leg& leg);

  const Communicator& communicator_;
  const Wiring& wiring_;
  const Resources& resources_;
  ProfileView& profile_;
  bool latency_only_;
  /// By kind of link, and then for the links between switches.
  std::array<double, static_cast<int>(LinkKind::network) + 2> efficiencies_{};
  std::vector<std::vector<ProfileView::Part>> parts_;  ///< of each layout's devices
};

}  // namespace collsim
