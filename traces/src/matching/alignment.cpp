#include "matching/alignment.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "collsim/core/statistics.hpp"

namespace collsim::traces {
namespace {

using CallMarks = std::span<const CallMark>;

/// How far apart the members of a call end, beside a share of its length.
constexpr Seconds spread_of_ends = microseconds(10);

bool marks_agree(const CallMark& a, const CallMark& b) {
  return a.verb == b.verb && (!a.size || !b.size || a.size == b.size);
}

/// Whether two records can be of one call, by their times.
bool marks_overlap(const CallMark& known, const CallMark& other, Seconds offset) {
  return !known.end || !other.end ||
         abs(*known.end - *other.end - offset) <=
             std::min(known.duration, other.duration) + 2 * spread_of_ends;
}

std::ptrdiff_t count_partners(const Partners& partners) {
  return std::ssize(partners) - std::ranges::count(partners, -1);
}

Partners partners_by_number(CallMarks known, CallMarks other, bool must_agree) {
  std::map<std::pair<std::int64_t, std::string_view>, std::vector<int>> places;
  for (int k = 0; k < std::ssize(known); ++k)
    places[{*known[k].sequence, known[k].verb}].push_back(k);
  Partners partners(other.size(), -1);
  int last = -1;
  for (std::size_t o = 0; o < other.size(); ++o) {
    const std::vector<int>& same = places[{*other[o].sequence, other[o].verb}];
    const auto next = std::ranges::upper_bound(same, last);
    if (next != same.end() && (must_agree || marks_agree(known[*next], other[o]))) {
      partners[o] = last = *next;
    }
  }
  return partners;
}

/// How many calls to pass over on each side, fewest first, until both agree for `run` calls.
std::optional<std::pair<std::size_t, std::size_t>> next_agreement(CallMarks known, CallMarks other,
                                                                  std::size_t run) {
  // One side may have lost a long stretch. Both at once are searched only nearby.
  constexpr std::size_t farthest = 4096;
  constexpr std::size_t nearby = 16;
  const auto agree_at = [&](std::size_t k, std::size_t o) {
    if (k >= known.size() || o >= other.size()) return false;
    const std::size_t length = std::min({run, known.size() - k, other.size() - o});
    return std::ranges::equal(known.subspan(k, length), other.subspan(o, length), marks_agree);
  };
  for (std::size_t passed = 1; passed < std::min(farthest, known.size() + other.size()); ++passed) {
    if (agree_at(passed, 0)) return {{passed, 0}};
    if (agree_at(0, passed)) return {{0, passed}};
    for (std::size_t k = 1; passed <= nearby && k < passed; ++k) {
      if (agree_at(k, passed - k)) return {{k, passed - k}};
    }
  }
  return std::nullopt;
}

/// Where the records part, they are taken up again at the nearest `run` calls that agree. That is
/// better evidence than one call, but where many are lost there may be no such run.
Partners partners_by_order(CallMarks known, CallMarks other, std::size_t run = 4) {
  constexpr std::size_t longest_detour = 16;
  Partners partners(other.size(), -1);
  for (std::size_t k = 0, o = 0; k < known.size() && o < other.size();) {
    if (marks_agree(known[k], other[o])) {
      partners[o++] = static_cast<int>(k++);
      continue;
    }
    const auto single = next_agreement(known.subspan(k), other.subspan(o), 1);
    if (!single) break;
    const auto longer = next_agreement(known.subspan(k), other.subspan(o), run);
    const bool is_near =
        longer && longer->first + longer->second <= single->first + single->second + longest_detour;
    const auto [from_known, from_other] = is_near ? *longer : *single;
    if (run > 1) {
      const Partners passed =
          partners_by_order(known.subspan(k, from_known), other.subspan(o, from_other), 1);
      for (std::size_t i = 0; i < passed.size(); ++i) {
        if (passed[i] >= 0) partners[o + i] = static_cast<int>(k) + passed[i];
      }
    }
    k += from_known;
    o += from_other;
  }
  return partners;
}

/// Pairs the calls that ran at the same time, if `offset` is that of the clocks.
Partners partners_at_offset(CallMarks known, CallMarks other, Seconds offset) {
  Partners partners(other.size(), -1);
  for (std::size_t k = 0, o = 0; k < known.size() && o < other.size();) {
    const Seconds apart = *known[k].end - *other[o].end - offset;
    if (marks_agree(known[k], other[o]) &&
        (!known[k].ends_together || marks_overlap(known[k], other[o], offset))) {
      // Clocks drift.
      if (abs(apart) <= 2 * spread_of_ends) offset += apart / 4;
      partners[o++] = static_cast<int>(k++);
    } else if (apart < Seconds{}) {
      ++k;
    } else {
      ++o;
    }
  }
  return partners;
}

/// About how many of the pairs end together, beside the one that any offset can line up.
double coincidence(CallMarks known, CallMarks other, const Partners& partners) {
  const Seconds offset = clock_offset(known, other, partners).value_or(Seconds{});
  double score = 0;
  for (std::size_t o = 0; o < other.size(); ++o) {
    if (partners[o] < 0 || !other[o].ends_together) continue;
    const CallMark& partner = known[partners[o]];
    const Seconds spread = spread_of_ends + 0.05 * std::min(partner.duration, other[o].duration);
    score += 1 / (1 + abs(*partner.end - *other[o].end - offset) / spread);
  }
  return std::max(score - 1, 0.0);
}

/// Whether the records hold the same calls one for one, though some disagree. They do not if
/// `partners` explains more of them, or if the odd ones alone ran at different times.
bool are_same_but_for_faults(CallMarks known, CallMarks other, const Partners& partners) {
  if (known.size() != other.size()) return false;
  const Seconds offset = clock_offset(known, other, partners).value_or(Seconds{});
  std::ptrdiff_t agreeing = 0;
  std::ptrdiff_t agreeing_apart = 0;
  bool has_odd_apart = false;
  for (std::size_t i = 0; i < known.size(); ++i) {
    const bool is_apart = !marks_overlap(known[i], other[i], offset);
    if (marks_agree(known[i], other[i])) {
      ++agreeing;
      agreeing_apart += is_apart ? 1 : 0;
    } else {
      has_odd_apart = has_odd_apart || is_apart;
    }
  }
  const bool times_tell = agreeing > 1 && agreeing_apart <= agreeing / 10;
  return agreeing >= count_partners(partners) && !(times_tell && has_odd_apart);
}

/// Tries the offsets at which a few of `other`'s calls meet their nearest likes.
std::pair<Partners, double> partners_by_time(CallMarks known, CallMarks other) {
  constexpr std::size_t anchors = 12;
  constexpr int likes_tried = 24;
  std::pair<Partners, double> best;
  for (std::size_t o = 0; o < other.size(); o += divide_up(other.size(), anchors)) {
    const auto middle = static_cast<std::ptrdiff_t>(std::min(o, known.size() - 1));
    int tried = 0;
    for (std::ptrdiff_t step = 0; step < 2 * std::ssize(known) && tried < likes_tried; ++step) {
      const std::ptrdiff_t k = middle + (step % 2 == 0 ? step / 2 : -(step + 1) / 2);
      if (k < 0 || k >= std::ssize(known) || !marks_agree(known[k], other[o])) continue;
      ++tried;
      Partners partners = partners_at_offset(known, other, *known[k].end - *other[o].end);
      const double score = coincidence(known, other, partners);
      if (score > best.second) best = {std::move(partners), score};
    }
  }
  return best;
}

}  // namespace

Partners align_calls(CallMarks known, CallMarks other, bool must_agree) {
  const auto all_have = [&](auto member) {
    const auto has = [&](const CallMark& mark) { return (mark.*member).has_value(); };
    return std::ranges::all_of(known, has) && std::ranges::all_of(other, has);
  };
  if (all_have(&CallMark::sequence)) return partners_by_number(known, other, must_agree);
  Partners partners = partners_by_order(known, other);
  const bool is_whole =
      known.size() == other.size() && count_partners(partners) == std::ssize(other);
  if (must_agree && !is_whole && are_same_but_for_faults(known, other, partners)) {
    std::iota(partners.begin(), partners.end(), 0);
  }
  if (known.empty() || !all_have(&CallMark::end)) return partners;

  // Steps repeat, so order and size can fit a window that is a step off. Times cannot.
  const double score = coincidence(known, other, partners);
  const double to_beat = std::max(is_whole ? 2 * score : score, 1.5);
  if (to_beat >= static_cast<double>(other.size())) return partners;
  auto [timed, timed_score] = partners_by_time(known, other);
  return timed_score >= to_beat ? timed : partners;
}

std::optional<Seconds> clock_offset(CallMarks known, CallMarks other, const Partners& partners) {
  std::vector<double> together;
  std::vector<double> loose;
  for (std::size_t o = 0; o < other.size(); ++o) {
    if (partners[o] < 0 || !other[o].end || !known[partners[o]].end) continue;
    (other[o].ends_together ? together : loose)
        .push_back((*known[partners[o]].end - *other[o].end).count());
  }
  if (together.empty() && loose.empty()) return std::nullopt;
  return Seconds(median(together.empty() ? std::move(loose) : std::move(together)));
}

}  // namespace collsim::traces
