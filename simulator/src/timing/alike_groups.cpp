#include "timing/alike_groups.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "collsim/core/progress.hpp"
#include "collsim/simulator/libraries/libraries.hpp"
#include "cost/fingerprint.hpp"

namespace collsim {
namespace {

Fingerprint layout_of_ranks(const Communicator& group) {
  Fingerprint print = 0;
  for (int rank = 0; rank < group.ranks(); ++rank) {
    const Communicator::Binding& binding = group.binding(rank);
    print = stirred(print + reinterpret_cast<std::uintptr_t>(group.site_of(rank).domain->graph));
    print = stirred(stirred(print + binding.site) + binding.device);
  }
  return print;
}

}  // namespace

std::vector<std::unique_ptr<Planner>> make_planners(const std::deque<Communicator>& groups,
                                                    const LibraryOptions& options,
                                                    Warnings& warnings) {
  std::vector<std::unique_ptr<Planner>> planners;
  std::map<Fingerprint, int> lenders;
  for (const Communicator& group : groups) {
    check_stop();
    const auto [lender, is_new] = lenders.try_emplace(layout_of_ranks(group), planners.size());
    if (is_new) {
      planners.push_back(make_planner(group, options, warnings));
    } else {
      planners.push_back(
          std::make_unique<BorrowedPlanner>(*planners[lender->second], lender->second));
    }
  }
  return planners;
}

std::vector<std::size_t> distinct_groups(const std::deque<Communicator>& groups,
                                         const std::vector<Plan>& plans) {
  std::vector<std::size_t> numbers(plans.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  if (plans.size() == 1 ||
      std::ranges::max(groups | std::views::transform(&Communicator::site_count)) > 1)
    return numbers;
  const auto domain_of = [&](std::size_t g) { return groups[g].sites().front().domain; };
  std::map<const Domain*, Fingerprint> domains;
  for (const std::size_t g : numbers) {
    // Routes point into the planner, which only groups of one layout share.
    const Plan& plan = plans[g];
    Fingerprint& print = domains[domain_of(g)];
    print = stirred(print + reinterpret_cast<std::uintptr_t>(plan.wiring.routes));
    print = stirred(print + std::hash<std::string>()(plan.algorithm + plan.protocol));
    print = stirred(stirred(print + plan.channels) + plan.chunk);
  }
  const std::span capacities(groups.front().cluster().capacities());
  std::set<Fingerprint> seen;
  std::set<const Domain*> kept;
  for (auto [domain, print] : domains) {
    for (const double capacity :
         capacities.subspan(domain->first_link, domain->graph->edges().size()))
      print = stirred(print, capacity);
    if (seen.insert(print).second) kept.insert(domain);
  }
  std::erase_if(numbers, [&](std::size_t g) { return !kept.contains(domain_of(g)); });
  return numbers;
}

}  // namespace collsim
