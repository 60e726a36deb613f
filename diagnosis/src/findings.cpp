#include "collsim/diagnosis/findings.hpp"

#include <algorithm>

#include "collsim/calibration/calibrate.hpp"
#include "collsim/core/parallel.hpp"
#include "collsim/core/text.hpp"
#include "collsim/diagnosis/health.hpp"
#include "faults.hpp"

namespace collsim {

/// The times of calls under one fault.
class CauseFinder::FaultyTimes {
 public:
  explicit FaultyTimes(const Profile& profile) : profile_(profile) {}

  /// With the fault's loose rates changed by so many thirds of a doubling.
  Seconds time_of(const Point& point, const Fault& fault, int thirds) {
    const Series& series = *point.series;
    const auto key = std::pair(series.prediction_key(point.sample), thirds);
    if (const auto known = times_.find(key); known != times_.end()) return known->second;
    auto entry = systems_.find(series.simulator.get());
    if (entry == systems_.end()) {
      System system = series.system;
      fault.apply(system);
      Warnings known_already;
      FaultySystem faulty{std::make_unique<const Simulator>(system, known_already),
                          site_prior(profile_, system.topology)};
      entry = systems_.emplace(series.simulator.get(), std::move(faulty)).first;
    }
    const Simulator& simulator = *entry->second.simulator;
    Profile scaled = entry->second.spelt_out;
    for (auto& [name, estimate] : scaled.parameters) {
      if (std::ranges::count(fault.loose_rates, spec_of(name).parameter) > 0)
        estimate.value *= std::exp2(thirds / 3.0);
    }
    const PlannedCall call = simulator.prepare(series.call(point.sample), series.timing());
    return times_.emplace(key, simulator.simulate(call, scaled).time).first->second;
  }

 private:
  struct FaultySystem {
    std::unique_ptr<const Simulator> simulator;
    Profile spelt_out;
  };

  const Profile& profile_;
  std::map<const Simulator*, FaultySystem> systems_;  ///< by the healthy one's simulator
  std::map<std::pair<PredictionKey, int>, Seconds> times_;
};

namespace {

/// Misfits that differ by less than the model's own error are tied.
constexpr double tie = 0.05;
/// What each factor of two in a loose rate adds to a fault's misfit.
constexpr double cost_of_doubling = 0.02;
/// What a slow row adds when it is put down to noise.
constexpr double cost_of_noise = 0.1;

/// A row that the causes are scored on.
struct ScoredRow {
  const Point* point;
  double weight;
  bool is_among_largest;
};

/// Each series' largest rows, and a spread of its others.
std::vector<ScoredRow> scored_rows_of(const Comparison& comparison) {
  constexpr std::size_t most_others = 6;
  constexpr double share_of_largest = 0.75;
  std::vector<ScoredRow> scored_rows;
  for (const auto& points : comparison.by_series()) {
    const std::size_t largest = count_largest(points);
    const std::size_t others = points.size() - largest;
    const std::size_t taken = std::min(others, most_others);
    for (std::size_t i = 0; i < taken; ++i) {
      scored_rows.push_back(
          {points[i * others / taken], (1 - share_of_largest) / static_cast<double>(taken), false});
    }
    for (const Point* point : std::span(points).last(largest))
      scored_rows.push_back({point, share_of_largest / static_cast<double>(largest), true});
  }
  return scored_rows;
}

/// Grows ever more slowly, so that one run with a second fault cannot outvote the others.
double distance(const ScoredRow& scored, Seconds simulated) {
  constexpr double knee = 0.25;
  return knee * std::log1p(std::abs(std::log(simulated / scored.point->sample.time)) / knee);
}

template <typename Distance>
double mean_over(std::span<const ScoredRow> scored_rows, Distance distance_of) {
  double sum = 0;
  double weights = 0;
  for (std::size_t i = 0; i < scored_rows.size(); ++i) {
    sum += scored_rows[i].weight * distance_of(i);
    weights += scored_rows[i].weight;
  }
  return sum / weights;
}

struct Trial {
  double misfit = std::numeric_limits<double>::infinity();
  std::vector<Seconds> times;
  std::string description;
};

/// Simulates the scored_rows under a fault. One that the system cannot have gets no finite misfit.
Trial try_fault(const Fault& fault, std::span<const ScoredRow> scored_rows,
                CauseFinder::FaultyTimes& faulty) try {
  Trial best;
  int best_thirds = 0;  // of a doubling of the loose rates
  const auto try_rates = [&](int thirds) {
    Trial trial{.description = fault.description};
    for (const ScoredRow& scored : scored_rows)
      trial.times.push_back(faulty.time_of(*scored.point, fault, thirds));
    trial.misfit =
        mean_over(scored_rows,
                  [&](std::size_t i) { return distance(scored_rows[i], trial.times[i]); }) +
        cost_of_doubling * std::abs(thirds) / 3;
    if (trial.misfit >= best.misfit) return;
    best = std::move(trial);
    best_thirds = thirds;
  };
  try_rates(0);
  if (fault.loose_rates.empty()) return best;
  for (const int thirds : {-9, -6, -3, 3, 6}) try_rates(thirds);
  for (const int thirds : {best_thirds - 1, best_thirds + 1}) try_rates(thirds);
  return best;
} catch (const InputError&) {
  return {};
}

std::string evidence_of(const Trial& trial, std::span<const ScoredRow> scored_rows) {
  const auto worst = std::ranges::max_element(scored_rows, {}, [](const ScoredRow& scored) {
    return std::pair(scored.is_among_largest,
                     scored.point->sample.time - scored.point->prediction.time);
  });
  const Point& point = *worst->point;
  return fmt::format("With {}, {} of {} would take {}. It took {}, and should take {}",
                     trial.description, name_of(point.series->collective),
                     format_size(point.sample.size),
                     format_duration(trial.times[worst - scored_rows.begin()]),
                     format_duration(point.sample.time), format_duration(point.prediction.time));
}

Finding noise(const Comparison& comparison, std::span<const ScoredRow> scored_rows) {
  int reversals = 0;
  for (const auto& points : comparison.by_series()) {
    for (std::size_t i = 1; i < points.size(); ++i)
      reversals += points[i - 1]->sample.time > 1.2 * points[i]->sample.time ? 1 : 0;
  }
  const double misfit = mean_over(scored_rows, [&](std::size_t i) {
    const Point& point = *scored_rows[i].point;
    const double own = distance(scored_rows[i], point.prediction.time);
    // Without reversals, slow rows are a steady fault.
    return reversals > 0 && !scored_rows[i].is_among_largest && point.deviation() < 0
               ? std::min(own, cost_of_noise)
               : own;
  });
  return {"noise",
          fmt::format("{} of {} are far above their ranges, and {} took clearly longer than the "
                      "next larger size, which no steady fault explains",
                      std::ranges::count_if(comparison.points, is_far_out),
                      counted(std::ssize(comparison.points), "row"), reversals),
          "Repeat the run with -n 100 on otherwise idle nodes, with a process bound to a core for "
          "each GPU. Only noise moves to other sizes each time",
          misfit};
}

/// Best first. Among near equals, the commoner cause comes earlier in the list and stays there.
void rank(std::vector<Finding>& findings, double healthy_misfit) {
  constexpr double hopeless = 0.15;
  constexpr double equal = 0.01;
  const double best = *std::ranges::min(findings, {}, &Finding::misfit).misfit;
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.misfit > std::min(best + hopeless, 0.9 * healthy_misfit);
  });
  for (Finding& finding : findings) finding.is_tied = finding.misfit <= best + tie;
  for (auto place = findings.begin(); place != findings.end(); ++place) {
    const double least =
        *std::ranges::min_element(place, findings.end(), {}, &Finding::misfit)->misfit;
    const auto next = std::find_if(place, findings.end(), [&](const Finding& finding) {
      return finding.misfit <= least + equal;
    });
    std::rotate(place, next, next + 1);
  }
  if (std::ranges::count_if(findings, &Finding::is_tied) == 1) findings.front().is_tied = false;
}

}  // namespace

CauseFinder::CauseFinder(const Profile& profile) : profile_(profile) {}
CauseFinder::~CauseFinder() = default;

std::vector<Finding> CauseFinder::findings_of(const Comparison& comparison) {
  const std::vector<ScoredRow> scored_rows = scored_rows_of(comparison);
  const bool uses_network = std::ranges::any_of(comparison.points, [](const Point& point) {
    return point.series->simulator->cluster().domains().size() > 1;
  });
  const Topology& topology = comparison.points.front().series->system.topology;
  std::vector<Finding> findings;
  for (const Cause& cause : possible_causes(topology, uses_network)) {
    std::vector<Trial> trials(cause.faults.size());
    for (const Fault& fault : cause.faults) {
      if (auto& times = times_[fault.description]; !times)
        times = std::make_unique<FaultyTimes>(profile_);
    }
    parallel_for(trials.size(), [&](std::size_t i) {
      trials[i] = try_fault(cause.faults[i], scored_rows, *times_.at(cause.faults[i].description));
    });
    const Trial& best = *std::ranges::min_element(trials, {}, &Trial::misfit);
    if (!best.times.empty())
      findings.push_back(
          {cause.name, evidence_of(best, scored_rows), cause.next_step, best.misfit});
  }
  findings.push_back(noise(comparison, scored_rows));
  const double healthy_misfit = mean_over(scored_rows, [&](std::size_t i) {
    return distance(scored_rows[i], scored_rows[i].point->prediction.time);
  });
  rank(findings, healthy_misfit);
  if (findings.empty()) {
    findings.push_back(
        {"unknown",
         "No fault that collsim simulates explains these rows better than a healthy cluster does",
         "Run one node alone, then pairs of nodes, to find the part at fault. Congestion in the "
         "fabric is not among the causes that are tried",
         healthy_misfit});
  }
  return findings;
}

}  // namespace collsim
