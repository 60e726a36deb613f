#pragma once

#include <list>
#include <mutex>

#include "collsim/topology/cluster.hpp"
#include "collsim/topology/network/network.hpp"

namespace collsim {

/// One channel from one GPU to another. The GPUs are numbered through the cluster, and the NICs
/// are devices of their domains' graphs.
struct Connection {
  int from_gpu;
  int to_gpu;
  int channel;
  int from_nic;
  int to_nic;

  friend bool operator==(const Connection&, const Connection&) = default;
};

/// Adds the connection's way to `path`, or returns false if it has none. Under ECMP its bytes go
/// in equal parts over its queue pairs, on each of its NIC's devices.
bool route_connection(const Cluster& cluster, const Domain& from, const Domain& to,
                      const Connection& connection, FabricPath& path);

/// Traffic from every domain of some kinds to every other.
struct AllPairs {
  /// What each domain of one kind sends to each of another. GPUs count from their domains' first.
  struct Between {
    int from_kind;
    int to_kind;
    std::vector<Connection> connections;
    double amount;  ///< of each

    friend bool operator==(const Between&, const Between&) = default;
  };

  std::vector<std::vector<const Domain*>> kinds;  ///< each has one graph
  std::vector<Between> traffic;

  friend bool operator==(const AllPairs&, const AllPairs&) = default;
};

/// What the traffic puts on the fabric, connection by connection.
FabricLoads route_each(const Cluster& cluster, const AllPairs& pairs);

/// The same, without a visit to each connection unless ECMP hashes them.
FabricLoads route_all(const Cluster& cluster, const AllPairs& pairs);

/// Keeps the last few results of route_all: they serve every size and profile.
class AllPairsMemo {
 public:
  std::shared_ptr<const FabricLoads> loads_of(const Cluster& cluster, const AllPairs& pairs);

 private:
  std::mutex mutex_;
  std::list<std::pair<AllPairs, std::shared_ptr<const FabricLoads>>> known_;
};

}  // namespace collsim
