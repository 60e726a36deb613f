#pragma once

#include <span>
#include <vector>

#include "collsim/simulator/demand.hpp"

namespace collsim {

/// Max-min fair rates by progressive filling: all rates rise together, and a flow stops rising
/// when it reaches its cap or a resource that it uses fills up.
/// It keeps its buffers from one problem to the next.
class FairShare {
 public:
  void clear();

  /// Resources are numbered from 0 as they are added.
  ResourceId add_resource(double capacity);
  /// `cap` must be finite.
  void add_flow(double cap);
  /// At rate 1, the newest flow takes `amount` of the resource.
  void add_demand(Demand demand);

  /// Each flow's rate.
  std::span<const double> solve();

 private:
  struct Resource {
    double left;
    double weight = 0;  ///< of the flows that still rise
    int rising = 0;
    int first_use = -1;
  };
  struct Use {
    Demand demand;
    int flow;
    int next;  ///< of the same resource
  };
  struct Limit {
    double level;
    int index;  ///< a resource, or ~flow for a flow's cap

    friend auto operator<=>(const Limit&, const Limit&) = default;
  };

  void freeze(int flow, double rate);

  std::vector<Resource> resources_;
  std::vector<Use> uses_;
  std::vector<int> first_use_;
  std::vector<double> caps_;
  std::vector<double> rates_;
  std::vector<Limit> limits_;
  int rising_ = 0;
};

}  // namespace collsim
