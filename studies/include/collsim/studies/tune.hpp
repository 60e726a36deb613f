#pragma once

#include <string>
#include <vector>

#include "collsim/simulator/simulator.hpp"

namespace collsim {

/// One way for a library to run a call.
struct Way {
  std::string algorithm;
  std::string protocol;
  int channel_limit = 0;  ///< 0 leaves the channels to the library

  friend auto operator<=>(const Way&, const Way&) = default;
};

struct TimedWay {
  Way way;
  int channels = 0;  ///< that it then runs
  Seconds time{};
};

struct TunedCall {
  Call call;
  TimedWay usual;  ///< the library's own pick
  TimedWay best;
  double margin = 0;  ///< the least gain that the model can tell

  /// 0.5 if the library's pick takes half as long again.
  double gain() const { return best.time > Seconds() ? usual.time / best.time - 1 : 0; }
  bool is_worth_changing() const { return gain() > margin; }
};

/// The way for every buffer from `smallest` to `largest` bytes, both included.
struct TuningRule {
  Collective collective;
  Bytes smallest;
  std::optional<Bytes> largest;  ///< nothing: no end
  Way way;
  bool is_change = false;  ///< or else it is what the library picks anyway
};

struct Tuning {
  std::string topology;
  LibraryOptions library;
  int ranks = 0;
  int nodes = 0;  ///< as NCCL counts them: an NVLink domain is one
  std::vector<TunedCall> calls;
  /// For NCCL: rules that cover every size of every collective that a tuner is asked about. They
  /// depart from NCCL's pick only around the calls that are worth changing.
  std::vector<TuningRule> rules;
};

/// The collectives for which NCCL picks an algorithm, and so consults a tuner.
std::span<const Collective> tunable_collectives();

/// Calls of 8 bytes to 8 GiB, in steps of two.
std::vector<Call> usual_tuning_calls(Collective collective, DataType data_type);

/// Simulates every way in which the library can run each call under the system's settings.
Tuning tune(const System& system, std::span<const Call> calls, const Profile& profile,
            Warnings& warnings);

}  // namespace collsim
