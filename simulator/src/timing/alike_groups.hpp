#pragma once

// Groups that split a job are mostly copies of each other.

#include <deque>

#include "collsim/simulator/libraries/planner.hpp"

namespace collsim {

/// Stands for a group whose ranks are laid out as an earlier one's. A library sees no difference.
class BorrowedPlanner final : public Planner {
 public:
  BorrowedPlanner(const Planner& lender, int lending_group)
      : lender_(lender), lending_group_(lending_group) {}

  int lending_group() const { return lending_group_; }
  Plan plan(const Call& call) const override { return lender_.plan(call); }
  std::vector<Plan> alternatives(const Call& call) const override {
    return lender_.alternatives(call);
  }

 private:
  const Planner& lender_;
  int lending_group_;
};

/// A planner for each group, with one search for each layout of ranks.
std::vector<std::unique_ptr<Planner>> make_planners(const std::deque<Communicator>& groups,
                                                    const LibraryOptions& options,
                                                    Warnings& warnings);

/// The groups that must be simulated. If none leaves its domain, domains with equal links and equal
/// groups keep the same times, and the first stands for the rest.
std::vector<std::size_t> distinct_groups(const std::deque<Communicator>& groups,
                                         const std::vector<Plan>& plans);

}  // namespace collsim
