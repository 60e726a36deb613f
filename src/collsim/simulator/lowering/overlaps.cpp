#include "collsim/simulator/lowering/overlaps.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "collsim/simulator/schedule/call.hpp"

namespace collsim {
namespace {

/// Equal but for rounding, as symmetry makes them.
bool same(double a, double b) {
  return std::abs(a - b) <= 1e-10 * a;
}

/// Adds a value to a hash, without the last bits, in which sums differ by their order.
std::uint64_t mixed(std::uint64_t hash, double value) {
  hash = (hash ^ (std::bit_cast<std::uint64_t>(value) >> 12)) * 0x9e3779b97f4a7c15;
  hash = (hash ^ (hash >> 32)) * 0xbf58476d1ce4e5b9;
  return hash ^ (hash >> 29);
}

std::uint64_t hash_of(const Overlaps::Stage& stage) {
  std::uint64_t hash = mixed(0, stage.bytes);
  for (int b = 0; b < Overlaps::batches; ++b) {
    const double size = (*stage.sizes)[b];
    if (size == 0) continue;
    hash += mixed(mixed(b, stage.begin[b]) + 3 * mixed(b, stage.end[b]) + 5 * mixed(b, size),
                  stage.working[b]);
  }
  return hash;
}

double slices_of(const Overlaps::Stage& stage) {
  return std::accumulate(stage.sizes->begin(), stage.sizes->end(), 0.0);
}

}  // namespace

Overlaps::Batched Overlaps::batch_sizes(std::int64_t slices) {
  const ByteRange between{0, std::max<std::int64_t>(slices - 2, 0)};
  Batched sizes{1};
  for (int b = 1; b < batches - 1; ++b) {
    sizes[b] = static_cast<double>(between.part(b - 1, batches - 2).size);
  }
  sizes.back() = slices > 1 ? 1 : 0;
  return sizes;
}

/// A batch leaves once its last slice has come and been served, and once all have been served.
void Overlaps::Stage::serve(Batched& times, double free, const Batched& gaps) {
  double ready_before = 0;
  for (int b = 0; b < batches; ++b) {
    const double size = (*sizes)[b];
    begin[b] = end[b] = free;
    if (size > 0) {
      const double service = overhead + working[b];
      begin[b] = std::max(free, ready_before + (times[b] - ready_before) / size);
      free = std::max({times[b] + service, begin[b] + size * service, free + size * gaps[b]});
      // Rates are loads over spans, so a span is never empty.
      end[b] = std::max(free, begin[b] * (1 + 1e-9) + 1e-15);
    }
    ready_before = std::exchange(times[b], free);
  }
}

void Overlaps::add(const Batched& sizes, double bytes, Seconds overhead, Seconds shortest,
                   std::span<const Demand> demands, int copies) {
  double alone = shortest.count();
  for (const Demand& demand : demands) {
    if (demand.amount <= 0) continue;
    const double busy = demand.amount * copies / loads_.capacities()[demand.resource];
    alone = std::max(alone, busy);
    uses_.push_back({busy, static_cast<int>(stages_.size()), demand.resource});
  }
  stages_.push_back({&sizes, std::max(bytes, 1.0), overhead.count(), alone});
  stages_.back().working.fill(alone);
}

/// A link slows nobody if it can carry a byte of each user in the time that the fastest takes.
void Overlaps::find_contended() {
  struct Tally {
    double byte_of_each = 0;
    double all = 0;
    double fastest = std::numeric_limits<double>::infinity();
    int users = 0;
    int next_user = -1;
  };
  std::vector<Tally> links(loads_.capacities().size());
  for (const Use& use : uses_) {
    const Stage& stage = stages_[use.stage];
    Tally& link = links[use.resource];
    link.byte_of_each += use.busy / stage.bytes;
    link.all += use.busy * slices_of(stage);
    link.fastest = std::min(link.fastest, stage.alone / stage.bytes);
    ++link.users;
  }
  const auto scale = [&](ResourceId id) { return loads_.busy_time(id).count() / links[id].all; };
  int users = 0;
  for (ResourceId id = 0; id < std::ssize(links); ++id) {
    Tally& link = links[id];
    if (link.users == 0 || link.byte_of_each * scale(id) <= link.fastest * (1 + 1e-10)) continue;
    link.next_user = std::exchange(users, users + link.users);
    user_counts_.push_back(link.users);
  }
  users_.resize(users);
  for (const Use& use : std::exchange(uses_, std::vector<Use>())) {
    int& next = links[use.resource].next_user;
    if (next >= 0) users_[next++] = {use.busy * scale(use.resource), use.stage};
  }
}

bool Overlaps::share() {
  constexpr std::size_t most_remembered = 1 << 16;
  if (!uses_.empty()) find_contended();
  if (users_.empty()) return false;
  hashes_.resize(stages_.size());
  shared_.resize(stages_.size());
  for (std::size_t s = 0; s < stages_.size(); ++s) {
    hashes_[s] = hash_of(stages_[s]);
    shared_[s].fill(stages_[s].alone);
  }
  std::span<const User> rest = users_;
  for (const std::size_t count : user_counts_) {
    const std::span<const User> users = rest.first(count);
    rest = rest.subspan(count);
    Hash link = 0;
    for (const User& user : users) link += mixed(hashes_[user.stage], user.busy);
    if (solved_.size() > most_remembered) solved_.clear();
    if (!solved_.contains(link ^ hashes_[users.front().stage])) solve(users, link);
    for (const User& user : users) {
      const Batched& working = solved_.at(link ^ hashes_[user.stage]);
      Batched& shared = shared_[user.stage];
      for (int b = 0; b < batches; ++b) shared[b] = std::max(shared[b], working[b]);
    }
  }
  bool changed = false;
  for (std::size_t s = 0; s < stages_.size(); ++s) {
    changed = changed || !std::ranges::equal(stages_[s].working, shared_[s], same);
    stages_[s].working = shared_[s];
  }
  return changed;
}

void Overlaps::solve(std::span<const User> users, Hash link) {
  form_cohorts(users);
  sweep();
  for (const auto& [stage, cohort] : members_) {
    const auto [entry, is_new] = solved_.try_emplace(link ^ hashes_[stage]);
    for (int b = 0; is_new && b < batches; ++b) {
      entry->second[b] = working_time(cohorts_[cohort], b);
    }
  }
}

void Overlaps::form_cohorts(std::span<const User> users) {
  in_order_.clear();
  for (const User& user : users) {
    const Stage& stage = stages_[user.stage];
    in_order_.emplace_back(stage.begin.front() + stage.end.back(), &user);
  }
  std::ranges::sort(in_order_);
  cohorts_.clear();
  members_.clear();
  for (const auto& [key, user] : in_order_) {
    const Stage& stage = stages_[user->stage];
    const Stage* lead = cohorts_.empty() ? nullptr : cohorts_.back().lead;
    if (lead == nullptr || !same(lead->bytes, stage.bytes) ||
        !std::ranges::equal(lead->end, stage.end, same) ||
        !std::ranges::equal(lead->begin, stage.begin, same) || *lead->sizes != *stage.sizes) {
      cohorts_.push_back({&stage});
    }
    cohorts_.back().busy += user->busy;
    members_.emplace_back(user->stage, static_cast<int>(cohorts_.size()) - 1);
  }
}

/// Finds what the link does during each batch, with each batch's load spread over its span.
void Overlaps::sweep() {
  edges_.clear();
  for (int c = 0; c < std::ssize(cohorts_); ++c) {
    const Stage& stage = *cohorts_[c].lead;
    for (int b = 0; b < batches; ++b) {
      if ((*stage.sizes)[b] == 0) continue;
      edges_.emplace_back(stage.begin[b], 2 * (c * batches + b));
      edges_.emplace_back(stage.end[b], 2 * (c * batches + b) + 1);
    }
  }
  std::ranges::sort(edges_, {}, &std::pair<double, int>::first);
  Totals sum;
  Totals rate;
  double now = 0;
  for (const auto& [time, edge] : edges_) {
    const double passed = time - std::exchange(now, time);
    sum.carried += rate.carried * passed;
    sum.present += rate.present * passed;
    Cohort& cohort = cohorts_[edge / 2 / batches];
    const Stage& stage = *cohort.lead;
    const int b = edge / 2 % batches;
    const double sign = edge % 2 == 0 ? 1 : -1;
    rate.carried += sign * cohort.busy * (*stage.sizes)[b] / (stage.end[b] - stage.begin[b]);
    rate.present += sign * cohort.busy / stage.bytes;
    cohort.during[b].carried -= sign * sum.carried;
    cohort.during[b].present -= sign * sum.present;
  }
}

/// A slice waits for the rest of its cohort, and for what the others move meanwhile at their mean
/// rates. Sharing is fair, so none of them moves more bytes than it does.
double Overlaps::working_time(const Cohort& cohort, int batch) {
  const Stage& stage = *cohort.lead;
  const double size = (*stage.sizes)[batch];
  if (size == 0) return 0;
  const double span = stage.end[batch] - stage.begin[batch];
  const double others =
      (cohort.during[batch].carried - size * cohort.busy) / span * stage.working[batch];
  return std::min(cohort.busy + others, cohort.during[batch].present / span * stage.bytes);
}

}  // namespace collsim
