#include "matching/membership.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "collsim/core/text.hpp"

namespace collsim::traces {
namespace {

/// The name of the largest communicator in which ranks know their places.
std::optional<std::string> widest_placed_group(const std::vector<RecordedRank>& ranks) {
  const RecordedGroup* widest = nullptr;
  for (const RecordedRank& rank : ranks) {
    for (const RecordedGroup& group : rank.groups) {
      if (group.place >= 0 && (widest == nullptr || group.size > widest->size)) widest = &group;
    }
  }
  return widest == nullptr ? std::nullopt : std::optional(widest->name);
}

/// The fewest ranks that a job with this one can have.
std::int64_t least_world(const RecordedRank& rank) {
  std::int64_t last = rank.rank;
  for (const RecordedGroup& group : rank.groups) {
    last = std::max<std::int64_t>({last, group.size - std::int64_t{1}, group.place});
    for (const int member : group.ranks) last = std::max<std::int64_t>(last, member);
  }
  for (const Operation& operation : rank.program.operations) {
    const Communication& call = operation.communication;
    last = std::max<std::int64_t>({last, call.peer, std::ssize(call.splits) - 1});
  }
  return last + 1;
}

void number_unknown_ranks(std::vector<RecordedRank>& ranks, Remarks& remarks) {
  std::set<int> taken;
  for (const RecordedRank& rank : ranks) taken.insert(rank.rank);
  const std::optional<std::string> widest = widest_placed_group(ranks);
  for (RecordedRank& rank : ranks) {
    for (const RecordedGroup& group : rank.groups) {
      if (rank.rank < 0 && group.name == widest && group.place >= 0 &&
          taken.insert(group.place).second) {
        rank.rank = group.place;
      }
    }
  }
  int next = 0;
  for (RecordedRank& rank : ranks) {
    if (rank.rank >= 0) continue;
    while (taken.contains(next)) ++next;
    rank.rank = next++;
    ++remarks.counts["ranks whose files do not number them, numbered in the order of the files"];
  }
}

/// The ranks that use a communicator whose members no file lists.
struct UnlistedGroup {
  std::vector<std::pair<int, int>> users;  ///< rank and place, by rank
  std::map<int, std::size_t> communicator_of;
  std::vector<std::vector<int>> communicators;
};

class GroupResolver {
 public:
  GroupResolver(const std::vector<RecordedRank>& ranks, int world, Remarks& remarks)
      : world_(world), is_recorded_(world), remarks_(remarks) {
    for (const RecordedRank& rank : ranks) {
      is_recorded_[rank.rank] = true;
      for (const RecordedGroup& group : rank.groups) {
        if (group.ranks.empty()) {
          unlisted_[{group.name, size_of(group)}].users.emplace_back(rank.rank, group.place);
        } else {
          listed_[group.name].insert(group.ranks);
        }
      }
    }
  }

  /// The index of the group, and the communicator's size.
  std::pair<int, int> resolve(const RecordedGroup& recorded, int rank) {
    const std::vector<int>& members = members_of(recorded, rank);
    std::string name = recorded.name;
    if (name.empty()) {
      name = std::ssize(members) == world_ ? "all" : fmt::format("{} ranks", members.size());
    }
    const auto [found, is_new] = indices_.try_emplace({name, members});
    if (is_new) found->second = add(name, members);
    return {found->second, static_cast<int>(members.size())};
  }

  std::vector<Group> take_groups() { return std::move(groups_); }

 private:
  int size_of(const RecordedGroup& group) const { return group.size > 0 ? group.size : world_; }

  const std::vector<int>& members_of(const RecordedGroup& group, int rank) {
    if (!group.ranks.empty()) return group.ranks;
    if (!group.name.empty()) {
      for (const std::vector<int>& members : listed_[group.name]) {
        if (std::ranges::find(members, rank) != members.end()) return members;
      }
    }
    UnlistedGroup& unlisted = unlisted_.at({group.name, size_of(group)});
    if (unlisted.communicators.empty()) deal(unlisted, size_of(group));
    return unlisted.communicators[unlisted.communicator_of.at(rank)];
  }

  /// Seats each user in the first communicator that has its place free, or by its rank.
  void deal(UnlistedGroup& group, int size) {
    const bool has_places = std::ranges::all_of(
        group.users, [&](const auto& user) { return user.second >= 0 && user.second < size; });
    const bool fills_one = std::ssize(group.users) == size;
    std::vector<std::size_t> seated(size);
    std::map<int, std::size_t> blocks;
    for (const auto& [rank, stated] : group.users) {
      if (group.communicator_of.contains(rank)) continue;
      const int order = static_cast<int>(group.communicator_of.size());
      const int place = has_places ? stated : (fills_one ? order : rank % size);
      const std::size_t index = has_places || fills_one
                                    ? seated[place]++
                                    : blocks.emplace(rank / size, blocks.size()).first->second;
      if (index == group.communicators.size()) group.communicators.emplace_back(size, -1);
      group.communicators[index][place] = rank;
      group.communicator_of[rank] = index;
    }
    for (std::vector<int>& members : group.communicators) {
      if (size < world_ &&
          (std::ranges::count(members, -1) > 0 || group.communicators.size() > 1)) {
        ++remarks_.counts["communicators whose members are not recorded, taken to be neighbours"];
      }
      fill_seats(members);
    }
  }

  /// Free places go to neighbours of a known member, and to unrecorded ranks before others.
  void fill_seats(std::vector<int>& members) const {
    const auto known = std::ranges::find_if(members, [](int rank) { return rank >= 0; });
    const int size = static_cast<int>(members.size());
    const int first =
        std::clamp(*known - static_cast<int>(known - members.begin()), 0, world_ - size);
    std::set<int> taken(members.begin(), members.end());
    for (const bool may_be_recorded : {false, true}) {
      const auto take = [&](int rank) {
        return (may_be_recorded || !is_recorded_[rank]) && taken.insert(rank).second;
      };
      for (int place = 0; place < size; ++place) {
        if (members[place] < 0 && take(first + place)) members[place] = first + place;
      }
      int tried = 0;
      for (int& member : members) {
        for (; member < 0 && tried < world_; ++tried) {
          if (const int rank = (first + tried) % world_; take(rank)) member = rank;
        }
      }
    }
  }

  /// Communicators of one name form one group, as long as they share no rank.
  int add(const std::string& name, const std::vector<int>& members) {
    for (int attempt = 1;; ++attempt) {
      const std::string distinct = attempt == 1 ? name : fmt::format("{} #{}", name, attempt);
      const auto [found, is_new] = by_name_.try_emplace(distinct, groups_.size(), std::set<int>{});
      auto& [index, held] = found->second;
      if (is_new) groups_.push_back({distinct});
      if (std::ranges::any_of(members,
                              [&](int rank) { return found->second.second.contains(rank); })) {
        continue;
      }
      held.insert(members.begin(), members.end());
      groups_[index].communicators.push_back(members);
      return index;
    }
  }

  int world_;
  std::vector<bool> is_recorded_;
  Remarks& remarks_;
  std::map<std::string, std::set<std::vector<int>>> listed_;
  std::map<std::pair<std::string, int>, UnlistedGroup> unlisted_;
  std::map<std::pair<std::string, std::vector<int>>, int> indices_;
  std::map<std::string, std::pair<int, std::set<int>>> by_name_;
  std::vector<Group> groups_;
};

}  // namespace

int number_ranks(std::vector<RecordedRank>& ranks, int stated_world, Remarks& remarks) {
  number_unknown_ranks(ranks, remarks);
  std::ranges::stable_sort(ranks, {}, &RecordedRank::rank);
  const auto twin = std::ranges::adjacent_find(ranks, {}, &RecordedRank::rank);
  if (twin != ranks.end()) {
    std::string warning = fmt::format("{} and {} both hold rank {}.", twin[0].program.file,
                                      twin[1].program.file, twin->rank);
    const auto repeats = std::ranges::unique(ranks, {}, &RecordedRank::rank);
    remarks.warnings.push_back(fmt::format(
        "{} Each rank's first file is read, and {} left out. Name the files of the window to read",
        warning, counted(std::ssize(repeats), "other")));
    ranks.erase(repeats.begin(), repeats.end());
  }
  std::int64_t world = stated_world;
  for (const RecordedRank& rank : ranks) {
    world = std::max(world, least_world(rank));
    if (world > most_trace_ranks) {
      throw InputError("{}: speaks of {} ranks, which is past the limit of {}", rank.program.file,
                       world, most_trace_ranks);
    }
  }
  const RecordedRank& first = ranks.front();
  const auto is_unknown = [](const RecordedGroup& group) {
    return group.size == 0 && group.ranks.empty();
  };
  if (stated_world == 0 && std::ranges::any_of(first.groups, is_unknown)) {
    world = std::max<std::int64_t>(world, 2);
    const std::string remark = fmt::format(
        "the number of ranks is not recorded, and is taken to be {}: the least that fits", world);
    if (ranks.size() == 1) {
      remarks.warnings.push_back(fmt::format("{}: {}", first.program.file, remark));
    } else {
      remarks.counts[remark] = 1;
    }
  }
  return static_cast<int>(world);
}

std::vector<Group> resolve_groups(std::vector<RecordedRank>& ranks, int world, Remarks& remarks) {
  GroupResolver resolver(ranks, world, remarks);
  for (RecordedRank& rank : ranks) {
    std::map<int, std::pair<int, int>> resolved;
    const auto resolve = [&](int group) {
      const auto [found, is_new] = resolved.try_emplace(group);
      if (is_new) found->second = resolver.resolve(rank.groups.at(group), rank.rank);
      return found->second;
    };
    for (const int index : rank.sized_by_piece) {
      Communication& call = rank.program.operations.at(index).communication;
      // A size past the limit stays past it, and is refused with the others.
      const int members = resolve(call.group).second;
      if (call.size)
        call.size = *call.size > largest_size / members ? largest_size + 1 : *call.size * members;
    }
    for (Operation& operation : rank.program.operations) {
      if (operation.kind == OperationKind::compute) continue;
      Communication& call = operation.communication;
      const auto [group, members] = resolve(call.group);
      call.group = group;
      if (!call.splits.empty() && std::ssize(call.splits) != members) {
        call.splits.clear();
        ++remarks.counts["all-to-alls whose splits do not fit their group, taken as even"];
      }
    }
  }
  return resolver.take_groups();
}

int gpus_per_host(const std::vector<RecordedRank>& ranks, int world) {
  if (std::ssize(ranks) != world || ranks.front().host.empty()) return 0;
  const auto per_host = std::ranges::count(ranks, ranks.front().host, &RecordedRank::host);
  for (int rank = 1; rank < world; ++rank) {
    if ((ranks[rank].host == ranks[rank - 1].host) == (rank % per_host == 0)) return 0;
  }
  return world % per_host == 0 ? static_cast<int>(per_host) : 0;
}

}  // namespace collsim::traces
