#pragma once

#include "collsim/simulator/libraries/planner.hpp"
#include "cost/fingerprint.hpp"

namespace collsim {

/// One planner for each layout of ranks, since a library sees no difference between groups that
/// are laid out alike.
class Planners {
 public:
  explicit Planners(LibraryOptions options) : options_(std::move(options)) {}

  /// The group must outlive this.
  const Planner& of(const Communicator& group, Warnings& warnings);

 private:
  LibraryOptions options_;
  std::map<Fingerprint, std::unique_ptr<Planner>> by_layout_;
};

/// The planner's plan, made fit for the group's fabric, or an empty one if the call moves nothing.
Plan plan_call(const Planner& planner, const Communicator& group, const Call& call);

/// Channels that share a pointer share their routes, but ECMP gives each a route of its own.
Plan fitted_to_fabric(Plan plan, const Cluster& cluster);

}  // namespace collsim
