#pragma once

#include "collsim/calibration/fit/observation.hpp"
#include "collsim/replay/result.hpp"

namespace collsim {

/// The first `width` ranks on each of a job's first `nodes` hosts.
struct ProbeLayout {
  int nodes;
  int width;

  friend auto operator<=>(const ProbeLayout&, const ProbeLayout&) = default;
};

struct ProbeChoice {
  replay::Probe probe;
  ProbeLayout layout;
  Observation observation;  ///< planned, with a time that means nothing
};

/// What can be both measured on a job and simulated on its system.
class ProbeMenu {
 public:
  /// Refuses a job that the system does not describe.
  ProbeMenu(replay::JobShape job, const Setup& setup, Warnings& warnings);

  ProbeLayout whole() const { return whole_; }
  /// Few enough nodes to simulate often. More would exercise no other parameter.
  ProbeLayout widest_fitted() const;

  /// Sizes that are powers of four, by rising size.
  std::vector<ProbeChoice> for_fitting();
  /// Sizes between those, on the whole job and on its first node.
  std::vector<ProbeChoice> for_checking();

  std::vector<Series> place(std::vector<replay::MeasuredPoint> points, Warnings& warnings) const;

 private:
  std::vector<ProbeChoice> choices(const std::vector<ProbeLayout>& layouts, Bytes smallest);

  replay::JobShape job_;
  Setup setup_;
  ProbeLayout whole_{};
  std::vector<Collective> collectives_;
  std::deque<Series> series_;
};

}  // namespace collsim
