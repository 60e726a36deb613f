#include "readers/nccl_tests/placement.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim::readers {
namespace {

using Devices = std::map<int, ListedDevice>;

/// Ranks form a group if they agree in rank % divisor or, if contiguous, in rank / divisor.
struct Split {
  bool is_contiguous = false;
  int divisor = 1;

  int group_of(int rank) const { return is_contiguous ? rank / divisor : rank % divisor; }
  int first_group_size(int ranks) const {
    return is_contiguous ? std::min(divisor, ranks) : divide_up(ranks, divisor);
  }
};

std::optional<Split> split_in_settings(const Job& job) {
  static const RE2 rule(R"((?i)\s*(AND|&|OR|\||MOD|%|DIV|/)\s*(\w+)\s*)");
  std::string operation = "and";
  int value = 0;
  if (const auto mask = job.settings.find("NCCL_TESTS_SPLIT_MASK"); mask != job.settings.end()) {
    if (!RE2::FullMatch(mask->second, R"((\w+))", RE2::Hex(&value))) return {};
  } else if (const auto split = job.settings.find("NCCL_TESTS_SPLIT");
             split == job.settings.end() ||
             !RE2::FullMatch(split->second, rule, &operation, RE2::CRadix(&value))) {
    return {};
  }
  if (value < 1 || value > most_gpus) return {};
  operation = lower(operation);
  const bool is_or = operation == "or" || operation == "|";
  if (is_or || operation == "and" || operation == "&") {
    // A mask of the lowest bits acts as a divisor.
    if (!std::has_single_bit(static_cast<unsigned>(++value))) return {};
  }
  // The rule applies to processes, which may hold several ranks.
  const std::int64_t per_process = std::max(std::int64_t{job.threads} * job.gpus_per_thread, 1L);
  if (is_or || operation == "div" || operation == "/") {
    return Split{true, static_cast<int>(std::min<std::int64_t>(value * per_process, most_gpus))};
  }
  return per_process == 1 ? std::optional(Split{false, value}) : std::nullopt;
}

/// Whether the rule puts the listed ranks into the groups that the list shows, by any names.
bool explains_groups(const Split& split, const Devices& devices) {
  std::map<int, int> listed_of_computed;
  std::map<int, int> computed_of_listed;
  return std::ranges::all_of(devices, [&](const auto& entry) {
    const int computed = split.group_of(entry.first);
    const int listed = entry.second.group.value_or(0);
    return listed_of_computed.emplace(computed, listed).first->second == listed &&
           computed_of_listed.emplace(listed, computed).first->second == computed;
  });
}

void apply_split(const Split& split, int ranks, Run& run) {
  run.split = fmt::format("{} {}", split.is_contiguous ? "DIV" : "MOD", split.divisor);
  run.least_ranks = run.most_ranks = split.first_group_size(ranks);
}

void fill_split(const Job& job, int ranks, Run& run) {
  const std::optional<Split> stated = split_in_settings(job);
  if (job.devices.empty() || !job.devices.begin()->second.group) {
    if (stated) apply_split(*stated, ranks, run);
    return;
  }
  std::map<int, int> size_of_group;
  for (const auto& [rank, device] : job.devices) ++size_of_group[device.group.value_or(0)];
  if (size_of_group.size() == 1) return;
  const int groups = std::ssize(job.devices) == ranks ? static_cast<int>(size_of_group.size())
                                                      : size_of_group.rbegin()->first + 1;
  for (const Split& split : {stated.value_or(Split{}), Split{false, groups},
                             Split{true, std::max(divide_up(ranks, groups), 1)}}) {
    if (explains_groups(split, job.devices)) return apply_split(split, ranks, run);
  }
  run.least_ranks = run.most_ranks = divide_up(ranks, groups);
  run.unmodelled.emplace_back("groups that follow neither MOD nor DIV");
}

/// The GPUs on a node, if the listed ranks agree with it. 0 if the list does not show it.
int gpus_per_node_of_elided(const Devices& devices) {
  int by_index = 0;
  const std::pair<const int, ListedDevice>* previous = nullptr;
  for (const auto& entry : devices) {
    const bool starts_second_node = previous != nullptr && previous->first + 1 == entry.first &&
                                    previous->second.host == devices.begin()->second.host &&
                                    previous->second.host != entry.second.host;
    if (starts_second_node) return entry.first;
    by_index = std::max(by_index, entry.second.index + 1);
    previous = &entry;
  }
  std::map<int, std::string> host_of_node;
  for (const auto& [rank, device] : devices) {
    if (device.index != rank % by_index) return 0;
    if (host_of_node.emplace(rank / by_index, device.host).first->second != device.host) return 0;
  }
  return by_index;
}

void fill_nodes(const Devices& devices, int ranks, Run& run) {
  if (std::ssize(devices) < ranks) {
    run.gpus_per_node = gpus_per_node_of_elided(devices);
    run.nodes = run.gpus_per_node > 0 ? divide_up(ranks, run.gpus_per_node) : 0;
    return;
  }
  std::map<std::string_view, int> ranks_on_host;
  for (const auto& [rank, device] : devices) {
    run.gpus_per_node = std::max(run.gpus_per_node, ++ranks_on_host[device.host]);
  }
  run.nodes = static_cast<int>(ranks_on_host.size());
  // People replace every host name by the same word. The devices' numbers still start again.
  if (const int period = gpus_per_node_of_elided(devices); run.nodes == 1 && period > 1) {
    run.gpus_per_node = period;
    run.nodes = divide_up(ranks, period);
  }
}

}  // namespace

void fill_placement(const Job& job, Run& run) {
  constexpr std::size_t most_names = 8;
  if (job.devices.empty()) return fill_split(job, 0, run);
  const int ranks = job.devices.rbegin()->first + 1;
  run.device = job.devices.begin()->second.name;
  std::set<std::string> others;
  for (const auto& [rank, device] : job.devices) {
    if (device.name != run.device && others.size() < most_names) others.insert(device.name);
  }
  run.other_devices.assign(others.begin(), others.end());
  if (job.device_list_is_cut) {
    fill_split(job, 0, run);
    const bool shows_two_hosts =
        job.devices.begin()->second.host != job.devices.rbegin()->second.host;
    if (shows_two_hosts) run.gpus_per_node = gpus_per_node_of_elided(job.devices);
    return;
  }
  run.least_ranks = run.most_ranks = ranks;
  fill_nodes(job.devices, ranks, run);
  fill_split(job, ranks, run);
}

}  // namespace collsim::readers
