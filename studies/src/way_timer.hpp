#pragma once

#include <map>
#include <mutex>

#include "collsim/core/lazy.hpp"
#include "collsim/studies/tune.hpp"

namespace collsim {

/// Times calls on one system under any forced way. It may be shared among threads, and the system
/// and the profile must outlive it.
class WayTimer {
 public:
  WayTimer(const System& system, const Profile& profile, Warnings& warnings)
      : system_(system), profile_(profile), usual_(system, warnings) {}

  /// Where the library picks.
  const Simulator& usual() const { return usual_; }

  TimedWay time(const Call& call, const Way& way) const {
    const Simulator& forced = simulator_for(way);
    const Prediction prediction = forced.simulate(forced.prepare(call), profile_);
    return {way, prediction.channels, prediction.time};
  }

 private:
  const Simulator& simulator_for(const Way& way) const {
    std::unique_lock lock(mutex_);
    const auto& simulator = forced_[way];
    lock.unlock();
    return *simulator.get([&] {
      System system = system_;
      system.library.algorithm = way.algorithm;
      system.library.protocol = way.protocol;
      if (way.channel_limit > 0) system.library.channels = way.channel_limit;
      Warnings said_already;
      return std::make_unique<const Simulator>(system, said_already);
    });
  }

  const System& system_;
  const Profile& profile_;
  Simulator usual_;
  mutable std::mutex mutex_;
  mutable std::map<Way, Lazy<std::unique_ptr<const Simulator>>> forced_;
};

/// Rules for every size of one collective: NCCL's picks, and `tuned`'s where they are worth it.
std::vector<TuningRule> rules_for_sizes(Collective collective, std::span<const TunedCall> tuned,
                                        const WayTimer& timer);

}  // namespace collsim
