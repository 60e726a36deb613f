#include "collsim/simulator/lowering/overlaps.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "collsim/simulator/schedule/call.hpp"

namespace collsim {
namespace {

/// Equal but for rounding, as symmetry makes them.
bool same(double a, double b) {
  return std::abs(a - b) <= 1e-10 * a;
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

void Overlaps::add(const Batched& sizes, Seconds overhead, Seconds shortest,
                   std::span<const Demand> demands, int copies) {
  first_uses_.resize(loads_.capacities().size(), -1);
  double alone = shortest.count();
  for (const Demand& demand : demands) {
    if (demand.amount <= 0) continue;
    const double busy = demand.amount * copies / loads_.capacities()[demand.resource];
    alone = std::max(alone, busy);
    const auto use = static_cast<int>(uses_.size());
    uses_.push_back(
        {busy, static_cast<int>(stages_.size()), std::exchange(first_uses_[demand.resource], use)});
  }
  stages_.push_back({&sizes, overhead.count(), alone});
  stages_.back().working.fill(alone);
}

/// A link slows nobody if it can carry a slice of each user in the time that the fastest takes.
void Overlaps::find_contended() {
  for (const ResourceId resource : loads_.used()) {
    const int first = first_uses_[resource];
    if (first < 0) continue;
    double one_of_each = 0;
    double all = 0;
    double fastest = stages_[uses_[first].stage].alone;
    for (int u = first; u >= 0; u = uses_[u].next) {
      const Stage& stage = stages_[uses_[u].stage];
      one_of_each += uses_[u].busy;
      all += uses_[u].busy * slices_of(stage);
      fastest = std::min(fastest, stage.alone);
    }
    const double scale = loads_.busy_time(resource).count() / all;
    if (one_of_each * scale > fastest * (1 + 1e-10)) contended_.push_back({first, scale});
  }
  first_uses_ = std::vector<int>();
}

bool Overlaps::share() {
  if (!first_uses_.empty()) find_contended();
  if (contended_.empty()) return false;
  shared_.resize(stages_.size());
  for (std::size_t s = 0; s < stages_.size(); ++s) shared_[s].fill(stages_[s].alone);
  for (const Link& link : contended_) {
    form_cohorts(link);
    sweep();
    Batched working{};
    int known = -1;
    for (const auto& [stage, cohort] : members_) {
      if (std::exchange(known, cohort) != cohort) {
        for (int b = 0; b < batches; ++b) working[b] = working_time(cohorts_[cohort], b);
      }
      for (int b = 0; b < batches; ++b) shared_[stage][b] = std::max(shared_[stage][b], working[b]);
    }
  }
  bool changed = false;
  for (std::size_t s = 0; s < stages_.size(); ++s) {
    changed = changed || !std::ranges::equal(stages_[s].working, shared_[s], same);
    stages_[s].working = shared_[s];
  }
  return changed;
}

void Overlaps::form_cohorts(const Link& link) {
  users_.clear();
  for (int u = link.first_use; u >= 0; u = uses_[u].next) {
    const Stage& stage = stages_[uses_[u].stage];
    users_.emplace_back(stage.begin.front() + stage.end.back(), u);
  }
  std::ranges::sort(users_);
  cohorts_.clear();
  members_.clear();
  for (const auto& [key, u] : users_) {
    const Stage& stage = stages_[uses_[u].stage];
    const Stage* lead = cohorts_.empty() ? nullptr : cohorts_.back().lead;
    if (lead == nullptr || !std::ranges::equal(lead->end, stage.end, same) ||
        !std::ranges::equal(lead->begin, stage.begin, same) || *lead->sizes != *stage.sizes) {
      cohorts_.push_back({&stage});
    }
    cohorts_.back().busy += uses_[u].busy * link.scale;
    members_.emplace_back(uses_[u].stage, static_cast<int>(cohorts_.size()) - 1);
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
    rate.present += sign * cohort.busy;
    cohort.during[b].carried -= sign * sum.carried;
    cohort.during[b].present -= sign * sum.present;
  }
}

/// A slice waits for the rest of its cohort, and for what the others move meanwhile at their mean
/// rates. Sharing is fair, so none of them moves more than one slice in that time.
double Overlaps::working_time(const Cohort& cohort, int batch) {
  const Stage& stage = *cohort.lead;
  const double size = (*stage.sizes)[batch];
  if (size == 0) return 0;
  const double span = stage.end[batch] - stage.begin[batch];
  const double others =
      (cohort.during[batch].carried - size * cohort.busy) / span * stage.working[batch];
  return std::min(cohort.busy + others, cohort.during[batch].present / span);
}

}  // namespace collsim
