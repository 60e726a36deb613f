#include "collsim/calibration/live.hpp"

#include <algorithm>

#include "collsim/core/parallel.hpp"
#include "collsim/core/progress.hpp"
#include "collsim/core/statistics.hpp"
#include "collsim/core/text.hpp"
#include "collsim/simulator/range.hpp"
#include "fit/design.hpp"
#include "live_probes.hpp"

namespace collsim {
namespace {

/// Unwinds a calibration whose job has failed.
struct JobIsLost : std::exception {};

/// Of a probe's log(time), counting what the model leaves out, which is more at small sizes.
double noise_of_probe(const replay::Probe& probe) {
  return probe.size < MiB ? 0.09 : 0.03;
}

class LiveCalibrator {
 public:
  LiveCalibrator(const LiveJob& job, const Setup& setup, const Profile& base, Seconds budget,
                 Warnings& warnings)
      : job_(job),
        base_(base),
        budget_(budget),
        warnings_(warnings),
        menu_(job.shape, setup, warnings),
        choices_(menu_.for_fitting()),
        is_used_(choices_.size()),
        prior_(site_prior(base, setup.topology)),
        profile_(prior_),
        measured_{.job = job.shape} {}

  LiveCalibration run() try {
    climb(0.3 * budget_);
    for (const double share : {0.55, 0.75}) {
      refit();
      if (!measure_most_telling(share * budget_)) break;
    }
    Calibration calibration = calibrate(menu_.place(measured_.points, warnings_), base_, warnings_);
    profile_ = calibration.profile;
    const std::size_t fitted = taken_.size();
    measure_held_back();
    judge(calibration, fitted);
    measured_.is_complete = true;
    if (job_.keep) job_.keep(measured_);
    return {std::move(calibration), std::move(measured_)};
  } catch (const JobIsLost&) {
    return {std::nullopt, std::move(measured_)};
  }

 private:
  using Clock = std::chrono::steady_clock;

  Seconds spent() const { return std::max<Seconds>(Clock::now() - begun_, timed_); }

  /// For a call of the expected length: its warm-ups and repetitions, and checking its data.
  static Seconds cost_of(const replay::Probe& probe, Seconds call) {
    constexpr Seconds repetition{0.05};
    constexpr Seconds check_of_a_byte{1e-9};
    const Seconds each = std::max(call, std::min(repetition, 100 * call));
    return Seconds(0.01) + (probe.warmups + probe.repetitions) * each +
           static_cast<double>(probe.size) * check_of_a_byte;
  }

  /// The topology may promise far more than the links give, which no fit can make up for.
  Seconds expected_cost(const ProbeChoice& choice) const {
    return cost_of(choice.probe, choice.observation.simulate(profile_).time * slowness_);
  }

  bool is_too_large(const ProbeChoice& choice) const { return choice.probe.size >= refused_size_; }

  /// False if the ranks lack the memory.
  bool measure(const ProbeChoice& choice, Seconds until) {
    check_stop();
    replay::Probe probe = choice.probe;
    probe.budget = std::max(until - spent(), Seconds());
    replay::ReplayResult result;
    try {
      result = job_.measure(probe);
    } catch (const InputError& refusal) {
      if (taken_.empty()) throw;
      refused_size_ = std::min(refused_size_, probe.size);
      warn_once(warnings_, fmt::format("larger probes are left out: {}", refusal.what()));
      return false;
    }
    measured_.failure = result.failure;
    if (!result.failure) measured_.points.push_back(result.points.front());
    if (job_.keep) job_.keep(measured_);
    if (result.failure) throw JobIsLost();
    const replay::MeasuredPoint& point = measured_.points.back();
    taken_.push_back(&choice);
    timed_ += point.time * point.calls * (point.repetitions + probe.warmups);
    return true;
  }

  bool measure_choice(std::size_t index, Seconds until) {
    is_used_[index] = true;
    return measure(choices_[index], until);
  }

  /// One collective at rising sizes. Each is taken to last at most as much longer as it is larger,
  /// which holds however wrong the profile is.
  void climb(Seconds until) {
    constexpr std::size_t fewest = 3;
    const Series* series = nullptr;
    std::vector<std::size_t> ladder;
    for (std::size_t i = 0; i < choices_.size(); ++i) {
      if (series == nullptr && choices_[i].layout == menu_.widest_fitted()) {
        series = choices_[i].observation.series;
      }
      if (choices_[i].observation.series == series) ladder.push_back(i);
    }
    const auto fits = [&](std::size_t rung) {
      if (rung >= ladder.size()) return false;
      const replay::Probe& probe = choices_[ladder[rung]].probe;
      const replay::MeasuredPoint& last = measured_.points.back();
      return spent() + cost_of(probe, last.time * probe.size / last.size) <= until;
    };
    for (std::size_t rung = 0; rung < ladder.size() && measure_choice(ladder[rung], until);) {
      if (fits(rung + 2)) {
        rung += 2;
      } else if (fits(rung + 1) || taken_.size() < fewest) {
        ++rung;
      } else {
        break;
      }
    }
  }

  void refit() {
    Warnings told_by_the_last_fit;
    const std::vector<Series> series = menu_.place(measured_.points, told_by_the_last_fit);
    profile_ = fit_profile(observations_of(series), prior_).profile;
    const auto slowest =
        std::ranges::max_element(measured_.points, {}, &replay::MeasuredPoint::time);
    const Observation& planned = taken_[slowest - measured_.points.begin()]->observation;
    slowness_ = std::max(1.0, slowest->time / planned.simulate(profile_).time);
  }

  /// Takes, one by one, the probe that removes most of the parameters' entropy for its time. False
  /// if none was worth it.
  bool measure_most_telling(Seconds until) {
    constexpr int most_in_a_round = 12;
    std::vector<Slopes> slopes(choices_.size());
    std::vector<Seconds> costs(choices_.size());
    parallel_for(choices_.size(), [&](std::size_t i) {
      const Observation& planned = choices_[i].observation;
      costs[i] = expected_cost(choices_[i]);
      if (is_used_[i] || spent() + costs[i] <= until) {
        slopes[i] = slopes_of(*planned.series->simulator, planned.call, profile_);
      }
    });
    Design design(prior_, slopes);
    for (const ProbeChoice* choice : taken_) {
      design.add(slopes[choice - choices_.data()], noise_of_probe(choice->probe));
    }
    // With time to spare, what is scarce is the number of probes.
    const Seconds least_cost = (until - spent()) / most_in_a_round;
    int count = 0;
    for (; count < most_in_a_round; ++count) {
      std::optional<std::size_t> best;
      double best_worth = 0;
      for (std::size_t i = 0; i < choices_.size(); ++i) {
        if (is_used_[i] || is_too_large(choices_[i]) || spent() + costs[i] > until) continue;
        const double signal = design.doubt(slopes[i]) / noise_of_probe(choices_[i].probe);
        const double worth = std::log1p(signal * signal) / std::max(costs[i], least_cost).count();
        // Below this, the prediction is twice as sure as the probe would be.
        if (signal > 0.5 && worth > best_worth) std::tie(best, best_worth) = std::pair(i, worth);
      }
      if (!best) break;
      if (measure_choice(*best, until)) {
        design.add(slopes[*best], noise_of_probe(choices_[*best].probe));
      }
    }
    return count > 0;
  }

  /// From the largest size that is affordable down, with the collectives and layouts in turn.
  void measure_held_back() {
    constexpr int wanted = 8;
    held_back_ = menu_.for_checking();
    std::map<const Series*, int> uses;
    Bytes below = largest_size;
    for (int count = 0; count < wanted; ++count) {
      const ProbeChoice* best = nullptr;
      const auto merit = [&](const ProbeChoice& choice) {
        // Sizes differ a little between layouts, by rounding.
        return std::tuple(std::lround(std::log2(choice.probe.size)),
                          -uses[choice.observation.series], choice.layout == menu_.whole());
      };
      for (const ProbeChoice& choice : held_back_) {
        if (choice.probe.size > below || is_too_large(choice) ||
            (best != nullptr && merit(choice) <= merit(*best)))
          continue;
        if (2 * expected_cost(choice) <= budget_ - spent()) best = &choice;
      }
      if (best == nullptr) break;
      measure(*best, budget_);
      ++uses[best->observation.series];
      below = best->probe.size / 2;
    }
  }

  void judge(Calibration& calibration, std::size_t fitted) const {
    std::vector<double> errors;
    for (std::size_t i = 0; i < taken_.size(); ++i) {
      const replay::MeasuredPoint& point = measured_.points[i];
      const Seconds predicted = taken_[i]->observation.simulate(profile_).time;
      calibration.probes.push_back({point.collective, point.nodes, point.ranks, point.size,
                                    point.time, predicted, i >= fitted});
      if (i >= fitted) errors.push_back(std::abs(predicted / point.time - 1));
    }
    calibration.spent = spent();
    if (errors.empty()) {
      calibration.holdout_median_error.reset();
      warn_once(warnings_,
                fmt::format("the budget left no time to check the fit. Raise {}", flag::budget));
      return;
    }
    calibration.holdout_median_error = median(errors);
    calibration.profile.scatter = std::clamp(std::log1p(quantile(errors, 0.9)) / ninety_percent,
                                             std::min(base_.scatter, 3.0), 3.0);
    if (constexpr double poor = 0.15; median(errors) > poor) {
      warn_once(warnings_,
                "the profile predicts the held-back probes poorly. Check the system's flags, and "
                "that no other job shares the cluster");
    }
  }

  const LiveJob& job_;
  const Profile& base_;
  Seconds budget_;
  Warnings& warnings_;
  Clock::time_point begun_ = Clock::now();
  Seconds timed_{};  ///< the time in the probes' calls

  ProbeMenu menu_;
  std::vector<ProbeChoice> choices_;
  std::vector<bool> is_used_;
  std::vector<ProbeChoice> held_back_;
  Bytes refused_size_ = largest_size;

  Profile prior_;
  Profile profile_;
  double slowness_ = 1;
  replay::ReplayResult measured_;
  std::vector<const ProbeChoice*> taken_;  ///< for each measured point
};

}  // namespace

LiveCalibration calibrate_live(const LiveJob& job, const Setup& setup, const Profile& base,
                               Seconds budget, Warnings& warnings) {
  const Progress progress("Calibrating");
  return LiveCalibrator(job, setup, base, budget, warnings).run();
}

}  // namespace collsim
