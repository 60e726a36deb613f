#include "collsim/traces/job_size.hpp"

#include <algorithm>
#include <numeric>

#include "readers/megatron_groups.hpp"

namespace collsim {

void fill_ranks(Trace& trace, std::int64_t ranks) {
  using enum traces::Parallelism;
  static const std::map<std::string, traces::Parallelism> roles{
      {"tp", tp}, {"dp", dp}, {"ep", ep}, {"ep_dp", ep_dp}, {"all", all}};
  const auto has_role = [&](const Group& group) { return roles.contains(group.name); };
  if (std::ranges::count(trace.notes, any_size_note) == 0 || trace.programs.size() != 1 ||
      !std::ranges::all_of(trace.groups, has_role) || ranks > most_trace_ranks) {
    return;
  }
  int tensor = 1;
  int expert = 1;
  for (const Group& group : trace.groups) {
    const int size = static_cast<int>(group.communicators.front().size());
    if (group.name == "tp") tensor = size;
    if (group.name == "ep") expert = size;
  }
  if (ranks < 1 || ranks % (std::int64_t{tensor} * expert) != 0) return;
  const std::vector<Group> before = std::exchange(trace.groups, {});
  traces::MegatronGroups groups(trace, tensor, static_cast<int>(ranks / tensor), 1, expert);
  for (const Group& group : before) groups.group(roles.at(group.name));
  std::vector<int>& members = trace.programs.front().ranks;
  members.resize(ranks);
  std::iota(members.begin(), members.end(), 0);
  std::erase(trace.notes, any_size_note);
}

}  // namespace collsim
