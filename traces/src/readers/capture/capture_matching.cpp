#include "readers/capture/capture_matching.hpp"

#include <algorithm>
#include <numeric>

namespace collsim::traces {
namespace {

using LoggedMember = LoggedCommunicator::Member;
using LoggedCalls = std::vector<LoggedCall*>;

class CallMatcher {
 public:
  CallMatcher(std::vector<CaptureLog>& logs, Recording& recording)
      : recording_(recording), gives_ends_(std::ranges::any_of(logs, [](const CaptureLog& log) {
          return log.is_mpi() ||
                 std::ranges::any_of(log.calls, [](const LoggedCall& call) { return !!call.end; });
        })) {}

  void match(LoggedCommunicator& communicator) {
    match_collectives(communicator);
    std::map<std::pair<int, int>, std::pair<LoggedCalls, LoggedCalls>> channels;
    for (auto& [place, member] : communicator.members) {
      for (LoggedCall* call : member.calls) {
        if (!call->is_message()) continue;
        if (!call->size) {
          lose(member, *call);
        } else if (call->peer == place) {
          call->is_dropped = true;
          ++recording_.notes["sends and receives within one rank, left out"];
        } else if (call->kind == OperationKind::send) {
          channels[{place, call->peer}].first.push_back(call);
        } else {
          channels[{call->peer, place}].second.push_back(call);
        }
      }
    }
    for (const auto& [ends, calls] : channels) {
      const auto sender = communicator.members.find(ends.first);
      const auto receiver = communicator.members.find(ends.second);
      if (sender != communicator.members.end() && receiver != communicator.members.end()) {
        match_messages(sender->second, calls.first, receiver->second, calls.second);
      }
    }
  }

 private:
  bool has_ended(const LoggedCall& call) const {
    return call.end || call.is_only_asked || call.untimed != Untimed::no || !gives_ends_;
  }

  void lose(const LoggedMember& member, LoggedCall& call) {
    call.is_dropped = true;
    member.log->has_lost_calls = true;
    ++recording_.notes["records of calls that never ended, or that a member never made, left out"];
  }

  void match_collectives(LoggedCommunicator& communicator) {
    std::vector<LoggedCalls> lists;
    std::size_t shared = std::numeric_limits<std::size_t>::max();
    for (const auto& [place, member] : communicator.members) {
      LoggedCalls& own = lists.emplace_back(member.calls);
      std::erase_if(own, [](const LoggedCall* call) { return call->is_message(); });
      shared = std::min(shared, own.size());
    }
    const auto has_ended_somewhere = [&](std::size_t k) {
      return std::ranges::any_of(lists, [&](const LoggedCalls& own) { return has_ended(*own[k]); });
    };
    while (shared > 0 && !has_ended_somewhere(shared - 1)) --shared;
    for (std::size_t k = 0; k < shared; ++k) {
      // Of an uneven gather or scatter, only the root knows the size.
      const LoggedCall* sized = lists.front()[k];
      for (const LoggedCalls& own : lists) sized = sized->size ? sized : own[k];
      for (const LoggedCalls& own : lists) {
        own[k]->sequence = static_cast<std::int64_t>(k);
        if (own[k]->size) continue;
        own[k]->size = sized->size;
        own[k]->data_type = sized->data_type;
      }
    }
    for (auto own = lists.begin(); const auto& [place, member] : communicator.members) {
      for (LoggedCall* call : std::span(*own++).subspan(shared)) lose(member, *call);
    }
  }

  /// Tags let a message overtake others, but in a trace the k-th send meets the k-th receive. So
  /// the messages are dealt onto the fewest copies of the communicator on which none does.
  void match_messages(const LoggedMember& sender, const LoggedCalls& sends,
                      const LoggedMember& receiver, const LoggedCalls& receives) {
    const auto envelope = [&](const LoggedCall& call) {
      return std::pair(call.tag, sender.log->is_mpi() ? *call.size : 0);
    };
    std::multimap<std::pair<int, Bytes>, int> unmet;
    for (int r = 0; r < std::ssize(receives); ++r) unmet.emplace(envelope(*receives[r]), r);
    std::vector<int> last_receives;  // by copy, and falling
    std::int64_t sequence = 0;
    for (LoggedCall* send : sends) {
      const auto met = unmet.lower_bound(envelope(*send));
      if (met == unmet.end() || met->first != envelope(*send) ||
          (!has_ended(*send) && !has_ended(*receives[met->second]))) {
        lose(sender, *send);
        continue;
      }
      const int position = unmet.extract(met).mapped();
      const auto copy =
          std::ranges::lower_bound(last_receives, position, std::greater()) - last_receives.begin();
      if (copy == std::ssize(last_receives)) last_receives.emplace_back();
      last_receives[copy] = position;
      LoggedCall* receive = receives[position];
      send->sequence = receive->sequence = sequence++;
      if (copy == 0) continue;
      send->group = copy_of(sender, copy);
      receive->group = copy_of(receiver, copy);
      ++recording_.notes["messages that overtook others by their tag, put in groups of their own"];
    }
    for (const auto& [key, position] : unmet) lose(receiver, *receives[position]);
  }

  int copy_of(const LoggedMember& member, std::ptrdiff_t copy) {
    std::vector<LoggedGroup>& groups = member.log->groups;
    const auto [found, is_new] =
        copies_.try_emplace({member.log, member.group, copy}, groups.size());
    if (is_new) {
      LoggedGroup made = groups[member.group];
      made.group.name += fmt::format("-overtaking{}", copy);
      if (made.group.ranks.empty()) {
        made.group.ranks.resize(made.group.size);
        std::iota(made.group.ranks.begin(), made.group.ranks.end(), 0);
      }
      groups.push_back(std::move(made));
    }
    return found->second;
  }

  Recording& recording_;
  bool gives_ends_;  ///< NCCL before 2.26 never says that a call has ended
  std::map<std::tuple<const CaptureLog*, int, std::ptrdiff_t>, int> copies_;
};

}  // namespace

std::vector<LoggedCommunicator> logged_communicators(std::vector<CaptureLog>& logs) {
  std::map<std::pair<std::string, std::vector<int>>, LoggedCommunicator> named;
  for (CaptureLog& log : logs) {
    std::vector<LoggedMember*> seats;
    for (int g = 0; g < std::ssize(log.groups); ++g) {
      const RecordedGroup& group = log.groups[g].group;
      const auto [seat, is_new] =
          named[{group.name, group.ranks}].members.try_emplace(group.place, LoggedMember{&log, g});
      if (!is_new) {
        throw InputError(
            "{} and {} both hold place {} in the group '{}', so they are of different jobs. Name "
            "the files of one, or capture each job into a folder of its own",
            seat->second.log->path, log.path, group.place, group.name);
      }
      seats.push_back(&seat->second);
    }
    for (LoggedCall& call : log.calls) {
      if (!call.is_dropped) seats[call.group]->calls.push_back(&call);
    }
  }
  std::vector<LoggedCommunicator> all;
  all.reserve(named.size());
  for (auto& [key, communicator] : named) all.push_back(std::move(communicator));
  return all;
}

void match_logged_calls(std::vector<CaptureLog>& logs, Recording& recording) {
  CallMatcher matcher(logs, recording);
  for (LoggedCommunicator& communicator : logged_communicators(logs)) matcher.match(communicator);
}

}  // namespace collsim::traces
