#include "collsim/calibration/diff.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "collsim/core/statistics.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

constexpr double usual_tolerance = 0.05;
constexpr double latency_tolerance = 0.15;

/// The rows of one side that were taken under the same conditions.
struct AlikeRows {
  const Run* run;
  std::map<Bytes, std::vector<Sample>> rows;
  std::set<Bytes> matched;
};

auto conditions_of(const Run& run) {
  return std::tie(run.collective, run.least_ranks, run.most_ranks, run.nodes, run.gpus_per_node,
                  run.split, run.algorithm, run.protocol, run.data_type, run.root);
}

std::vector<AlikeRows> group(std::span<const Run> runs) {
  std::vector<AlikeRows> groups;
  for (const Run& run : runs) {
    auto own = std::ranges::find_if(groups, [&](const AlikeRows& other) {
      return conditions_of(*other.run) == conditions_of(run);
    });
    if (own == groups.end()) own = groups.insert(own, {&run});
    for (const Sample& sample : run.samples) {
      if (sample.size > 0) own->rows[sample.size].push_back(sample);
    }
  }
  return groups;
}

/// What one file leaves unstated contradicts nothing in the other.
bool may_be_alike(const Run& a, const Run& b) {
  const auto agree = []<typename Value>(const Value& x, const Value& y) {
    return x == Value{} || y == Value{} || x == y;
  };
  const bool same_ranks = a.least_ranks == 0 || b.least_ranks == 0 ||
                          (a.least_ranks <= b.most_ranks && b.least_ranks <= a.most_ranks);
  return same_ranks && agree(a.collective, b.collective) && agree(a.nodes, b.nodes) &&
         agree(a.gpus_per_node, b.gpus_per_node) && agree(a.data_type, b.data_type) &&
         a.split == b.split && a.root == b.root &&
         agree(folded(a.algorithm), folded(b.algorithm)) &&
         agree(folded(a.protocol), folded(b.protocol));
}

AlikeRows* partner_of(const Run& run, std::vector<AlikeRows>& others) {
  std::vector<AlikeRows*> candidates;
  for (AlikeRows& other : others) {
    if (conditions_of(*other.run) == conditions_of(run)) return &other;
    if (may_be_alike(*other.run, run)) candidates.push_back(&other);
  }
  return candidates.size() == 1 ? candidates.front() : nullptr;
}

Seconds median_time(std::span<const Sample> samples) {
  std::vector<double> times(samples.size());
  std::ranges::transform(samples, times.begin(),
                         [](const Sample& sample) { return sample.time.count(); });
  return Seconds(median(std::move(times)));
}

void warn_of_unmatched(const std::vector<AlikeRows>& groups, Warnings& warnings) {
  for (const AlikeRows& own : groups) {
    const auto alone = std::ssize(own.rows) - std::ssize(own.matched);
    if (alone == 0) continue;
    warn_once(warnings,
              own.run->where.prefix(fmt::format("the other side has no match for {} of this run",
                                                counted(alone, "size"))));
  }
}

std::vector<std::int64_t> version_of(std::string_view library) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view part : split(library, "@.+-")) {
    if (const auto number = to_integer(part)) numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace

double parse_tolerance(std::string_view text) {
  const double tolerance = parse_fraction(text);
  if (tolerance < 0 || (tolerance >= 1 && !contains(text, "%"))) {
    throw InputError("{} is no clear tolerance. Write it as in 5% or 0.05", quote(text));
  }
  return tolerance;
}

std::vector<Change> diff_runs(std::span<const Run> old_runs, std::span<const Run> new_runs,
                              std::optional<double> tolerance, Warnings& warnings) {
  std::vector<AlikeRows> before = group(old_runs);
  std::vector<AlikeRows> after = group(new_runs);
  std::vector<Change> changes;
  for (AlikeRows& old_group : before) {
    AlikeRows* new_group = partner_of(*old_group.run, after);
    if (new_group == nullptr) continue;
    const Run& a = *old_group.run;
    const Run& b = *new_group->run;
    const Run& better_known = a.least_ranks > 0 && a.least_ranks == a.most_ranks ? a : b;
    for (const auto& [size, old_rows] : old_group.rows) {
      const auto new_rows = new_group->rows.find(size);
      if (new_rows == new_group->rows.end()) continue;
      old_group.matched.insert(size);
      new_group->matched.insert(size);
      const bool is_latency =
          old_rows.front().is_latency_check || new_rows->second.front().is_latency_check;
      changes.push_back(
          {a.collective ? a.collective : b.collective,
           better_known.least_ranks == better_known.most_ranks ? better_known.least_ranks : 0, size,
           a.algorithm, a.library, b.library, median_time(old_rows), median_time(new_rows->second),
           tolerance.value_or(is_latency ? latency_tolerance : usual_tolerance)});
    }
  }
  if (changes.empty()) {
    throw InputError(
        "the two sides share no row. Measure the same collective on the same ranks at the same "
        "sizes");
  }
  warn_of_unmatched(before, warnings);
  warn_of_unmatched(after, warnings);
  return changes;
}

std::vector<Change> diff_versions(std::span<const Run> runs, std::optional<double> tolerance,
                                  Warnings& warnings) {
  std::map<std::vector<std::int64_t>, std::vector<Run>> by_version;
  for (const Run& run : runs) by_version[version_of(run.library)].push_back(run);
  if (const auto unstated = by_version.extract(std::vector<std::int64_t>())) {
    warn_once(warnings, unstated.mapped().front().where.prefix(
                            "runs that state no library version are left out"));
  }
  if (by_version.size() < 2) {
    throw InputError(
        "{} holds fewer than two library versions. Give a second file to compare it with",
        runs.front().where.file);
  }
  std::vector<Change> changes;
  for (auto older = by_version.begin(); std::next(older) != by_version.end(); ++older) {
    std::ranges::move(diff_runs(older->second, std::next(older)->second, tolerance, warnings),
                      std::back_inserter(changes));
  }
  return changes;
}

}  // namespace collsim
