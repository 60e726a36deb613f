#include "collsim/calibration/diagnose.hpp"

#include <algorithm>
#include <set>

#include "collsim/calibration/calibrate.hpp"
#include "collsim/calibration/diagnosis/faults.hpp"
#include "collsim/calibration/fit/observation.hpp"
#include "collsim/core/parallel.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

/// Misfits that differ by less than the model's own error are tied.
constexpr double tie = 0.05;
/// What each factor of two in a loose rate adds to a fault's misfit.
constexpr double cost_of_doubling = 0.02;
/// What a slow row adds when it is put down to noise.
constexpr double cost_of_noise = 0.1;

/// A row that the causes are scored on.
struct Witness {
  const Point* point;
  double weight;
  bool is_among_largest;
};

/// Each series' largest rows, and a spread of its others.
std::vector<Witness> witnesses_of(const Comparison& comparison) {
  constexpr std::size_t most_others = 6;
  constexpr double share_of_largest = 0.75;
  std::vector<Witness> witnesses;
  for (const auto& points : comparison.by_series()) {
    const std::size_t largest = count_largest(points);
    const std::size_t others = points.size() - largest;
    const std::size_t taken = std::min(others, most_others);
    for (std::size_t i = 0; i < taken; ++i) {
      witnesses.push_back(
          {points[i * others / taken], (1 - share_of_largest) / static_cast<double>(taken), false});
    }
    for (const Point* point : std::span(points).last(largest))
      witnesses.push_back({point, share_of_largest / static_cast<double>(largest), true});
  }
  return witnesses;
}

/// Grows ever more slowly, so that one run with a second fault cannot outvote the others.
double distance(const Witness& witness, Seconds simulated) {
  constexpr double knee = 0.25;
  return knee * std::log1p(std::abs(std::log(simulated / witness.point->sample.time)) / knee);
}

template <typename Distance>
double mean_over(std::span<const Witness> witnesses, Distance distance_of) {
  double sum = 0;
  double weights = 0;
  for (std::size_t i = 0; i < witnesses.size(); ++i) {
    sum += witnesses[i].weight * distance_of(i);
    weights += witnesses[i].weight;
  }
  return sum / weights;
}

struct Trial {
  double misfit = std::numeric_limits<double>::infinity();
  std::vector<Seconds> times;
  std::string description;
};

Profile with_rates_scaled(Profile profile, std::span<const Parameter> rates, double factor) {
  for (auto& [key, estimate] : profile.parameters) {
    if (std::ranges::count(rates, spec_of(key).parameter) > 0) estimate.value *= factor;
  }
  return profile;
}

/// Simulates the witnesses under a fault. One that the system cannot have gets no finite misfit.
Trial try_fault(const Fault& fault, std::span<const Witness> witnesses,
                const Profile& profile) try {
  std::map<const Simulator*, Simulator> simulators;
  std::vector<std::pair<const Simulator*, PlannedCall>> calls;
  Profile spelt_out;
  for (const Witness& witness : witnesses) {
    const Series& series = *witness.point->series;
    auto entry = simulators.find(series.simulator.get());
    if (entry == simulators.end()) {
      System system = series.system;
      fault.apply(system);
      Warnings known_already;
      entry = simulators.try_emplace(series.simulator.get(), system, known_already).first;
      spelt_out = site_prior(profile, system.topology);
    }
    calls.emplace_back(&entry->second,
                       entry->second.prepare(series.call(witness.point->sample), series.timing()));
  }
  Trial best;
  int best_thirds = 0;  // of a doubling of the loose rates
  const auto try_rates = [&](int thirds) {
    const Profile scaled = with_rates_scaled(spelt_out, fault.loose_rates, std::exp2(thirds / 3.0));
    Trial trial{.description = fault.description};
    for (const auto& [simulator, call] : calls)
      trial.times.push_back(simulator->simulate(call, scaled).time);
    trial.misfit =
        mean_over(witnesses,
                  [&](std::size_t i) { return distance(witnesses[i], trial.times[i]); }) +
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

std::string evidence_of(const Trial& trial, std::span<const Witness> witnesses) {
  const auto worst = std::ranges::max_element(witnesses, {}, [](const Witness& witness) {
    return std::pair(witness.is_among_largest,
                     witness.point->sample.time - witness.point->prediction.time);
  });
  const Point& point = *worst->point;
  return fmt::format("With {}, {} of {} would take {}. It took {}, and should take {}",
                     trial.description, name_of(point.series->collective),
                     format_size(point.sample.size),
                     format_duration(trial.times[worst - witnesses.begin()]),
                     format_duration(point.sample.time), format_duration(point.prediction.time));
}

Finding noise(const Comparison& comparison, std::span<const Witness> witnesses) {
  int reversals = 0;
  for (const auto& points : comparison.by_series()) {
    for (std::size_t i = 1; i < points.size(); ++i)
      reversals += points[i - 1]->sample.time > 1.2 * points[i]->sample.time ? 1 : 0;
  }
  const double misfit = mean_over(witnesses, [&](std::size_t i) {
    const Point& point = *witnesses[i].point;
    const double own = distance(witnesses[i], point.prediction.time);
    // Without reversals, slow rows are a steady fault.
    return reversals > 0 && !witnesses[i].is_among_largest && point.deviation() < 0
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
  const double best = std::ranges::min(findings, {}, &Finding::misfit).misfit;
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.misfit > std::min(best + hopeless, 0.9 * healthy_misfit);
  });
  for (Finding& finding : findings) finding.is_tied = finding.misfit <= best + tie;
  for (auto place = findings.begin(); place != findings.end(); ++place) {
    const double least =
        std::ranges::min_element(place, findings.end(), {}, &Finding::misfit)->misfit;
    const auto next = std::find_if(place, findings.end(), [&](const Finding& finding) {
      return finding.misfit <= least + equal;
    });
    std::rotate(place, next, next + 1);
  }
  if (std::ranges::count_if(findings, &Finding::is_tied) == 1) findings.front().is_tied = false;
}

std::vector<Finding> findings_of(const Comparison& comparison, const Profile& profile) {
  const std::vector<Witness> witnesses = witnesses_of(comparison);
  const bool uses_network = std::ranges::any_of(comparison.points, [](const Point& point) {
    return point.series->simulator->cluster().islands().size() > 1;
  });
  const Topology& topology = comparison.points.front().series->system.topology;
  std::vector<Finding> findings;
  for (const Cause& cause : possible_causes(topology, uses_network)) {
    std::vector<Trial> trials(cause.faults.size());
    parallel_for(trials.size(), [&](std::size_t i) {
      trials[i] = try_fault(cause.faults[i], witnesses, profile);
    });
    const Trial& best = *std::ranges::min_element(trials, {}, &Trial::misfit);
    if (!best.times.empty())
      findings.push_back({cause.name, evidence_of(best, witnesses), cause.next_step, best.misfit});
  }
  findings.push_back(noise(comparison, witnesses));
  const double healthy_misfit = mean_over(witnesses, [&](std::size_t i) {
    return distance(witnesses[i], witnesses[i].point->prediction.time);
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

const std::string& file_of(const Point& point) {
  return point.series->run.where.file;
}

template <typename Keep>
Comparison points_where(const Comparison& comparison, Keep keep) {
  Comparison part;
  std::ranges::copy_if(comparison.points, std::back_inserter(part.points), keep);
  return part;
}

/// Where one file fails and another passes the same test, they ran on different nodes, and the
/// second says nothing of the fault. Other tests that pass do: they rule causes out.
Comparison evidence_against(const Comparison& comparison, const std::set<std::string>& failed) {
  std::set<std::string> failed_tests;
  for (const Point& point : comparison.points) {
    if (failed.contains(file_of(point))) failed_tests.insert(point.series->title());
  }
  return points_where(comparison, [&](const Point& point) {
    return failed.contains(file_of(point)) || !failed_tests.contains(point.series->title());
  });
}

std::vector<std::string> leading_causes_of(std::span<const Finding> findings) {
  std::vector<std::string> causes;
  for (const Finding& finding : findings) {
    if (causes.empty() || finding.is_tied) causes.push_back(finding.cause);
  }
  return causes;
}

std::vector<FileHealth> judge_files(const Comparison& comparison) {
  std::vector<FileHealth> files;
  std::map<std::string_view, Comparison> parts;
  for (const Point& point : comparison.points) {
    std::vector<Point>& points = parts[file_of(point)].points;
    if (points.empty()) files.push_back({file_of(point)});
    points.push_back(point);
  }
  if (files.size() == 1) return {};
  for (FileHealth& one : files) one.health = judge_health(parts[one.file]);
  return files;
}

}  // namespace

Diagnosis diagnose(std::span<const Series> series, const Profile& profile, Warnings& warnings) {
  const Comparison comparison = compare(series, profile);
  warn_of_impossible_rows(comparison, warnings);
  Diagnosis diagnosis{.health = judge_health(comparison), .files = judge_files(comparison)};
  std::set<std::string> failed;
  for (const auto& [file, health, causes] : diagnosis.files) {
    if (health.healthy.value_or(true)) continue;
    if (failed.empty()) diagnosis.health = health;
    failed.insert(file);
  }
  if (diagnosis.health.healthy.value_or(true)) return diagnosis;
  diagnosis.findings = findings_of(evidence_against(comparison, failed), profile);
  for (FileHealth& one : diagnosis.files) {
    if (!failed.contains(one.file)) continue;
    const auto is_own = [&](const Point& point) { return file_of(point) == one.file; };
    one.causes = leading_causes_of(failed.size() == 1
                                       ? diagnosis.findings
                                       : findings_of(points_where(comparison, is_own), profile));
  }
  return diagnosis;
}

}  // namespace collsim
