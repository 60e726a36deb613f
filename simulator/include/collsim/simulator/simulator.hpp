#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collsim/core/launch.hpp"
#include "collsim/simulator/cost/resources.hpp"
#include "collsim/simulator/libraries/planner.hpp"
#include "collsim/simulator/profile/profile.hpp"
#include "collsim/topology/fault.hpp"
#include "collsim/topology/placement.hpp"

namespace collsim {

enum class Detail : std::uint8_t {
  stream,  ///< a pipelined collective is one activity; other schedules fall back to chunk
  chunk,   ///< every slice is one
};

const NameTable<Detail>& detail_names();

/// Another job on the same fabric, which repeats one call on nodes of its own.
struct Neighbour {
  int nodes = 1;
  Collective collective = Collective::all_reduce;
  Bytes size = 0;
};

/// A job: the hardware, the ranks on it, and the software that drives them.
struct System {
  Topology topology;
  int gpus_per_node = 0;  ///< the first so many; 0 is all
  std::vector<Degradation> degradations;
  std::string split;       ///< as split_ranks() takes it
  LibraryOptions library;  ///< without a name, the topology's library
  Launch launch = Launch::process;
  Detail detail = Detail::stream;
  std::vector<Failure> failures;
  NodePlacement placement;
  std::vector<Neighbour> neighbours;
};

/// Refuses more GPUs in a node than any node has.
void check_gpus_per_node(const System& system);

enum class Timing : std::uint8_t {
  period,  ///< of calls issued back to back, which is what benchmarks report
  device,  ///< of one call's kernel, which is what profilers report
};

/// A call with each group's plan for it. It can be simulated under any profile.
struct PlannedCall {
  Call call;
  Timing timing;
  std::vector<Plan> plans;
};

/// The device time of a job's call, with the fabric to itself and beside the other jobs.
struct JobShare {
  Seconds alone;
  Seconds shared;
  std::string work;  ///< in a few words
};

struct Prediction {
  Seconds time{};
  Seconds device_time{};
  Seconds startup{};  ///< the part of the device's time before the first byte moves

  /// What the busiest link would need at its full rate. No run of this plan is faster.
  Seconds line_rate_time{};
  std::string algorithm;
  std::string protocol;
  int channels = 0;
  Bytes chunk = 0;
  std::string reason;
  std::optional<Seconds> library_estimate;

  /// The busiest link's name, or else "launch", "latency" or "channels".
  std::string bottleneck;
  std::string busiest_resource;
  double utilisation = 0;  ///< of the busiest resource

  std::vector<std::string> parameters;  ///< the keys that the time depends on
  std::int64_t events = 0;              ///< that the engine handled

  std::vector<JobShare> jobs;  ///< this one and then its neighbours, if it has any
};

struct Explanation {
  /// These three add up to the predicted time.
  Seconds launch{};
  Seconds latency{};
  Seconds transfer{};
  /// Every way in which the library could have run the call, fastest first.
  std::vector<Prediction> alternatives;
};

class Neighbours;

/// Predicts calls on one system. Planning is done once; a simulator may be shared among threads.
class Simulator {
 public:
  Simulator(const System& system, Warnings& warnings);
  Simulator(const Simulator&) = delete;
  Simulator& operator=(const Simulator&) = delete;
  ~Simulator();

  /// The ranks in the first group.
  int ranks() const { return groups_.front().ranks(); }
  int group_count() const { return static_cast<int>(groups_.size()); }
  const Cluster& cluster() const { return cluster_; }
  const std::string& library() const { return library_; }

  /// What the library does in the first group.
  Plan plan(const Call& call) const { return plan(0, call); }

  PlannedCall prepare(const Call& call, Timing timing = Timing::period) const;

  /// All groups make the call at once, and the slowest gives the time.
  Prediction predict(const PlannedCall& call, const Profile& profile) const;
  Prediction predict(const Call& call, const Profile& profile = shipped_profile()) const {
    return predict(prepare(call), profile);
  }
  /// The same without the work of naming a bottleneck.
  Prediction simulate(const PlannedCall& call, const Profile& profile) const {
    return run(call, profile, Purpose::time);
  }
  Seconds time(const Call& call, const Profile& profile, bool device_only = false) const {
    return simulate(prepare(call, device_only ? Timing::device : Timing::period), profile).time;
  }
  Explanation explain(const Call& call, const Profile& profile = shipped_profile()) const;

 private:
  enum class Purpose : std::uint8_t { time, bottleneck, latency };

  Plan plan(int group, const Call& call) const;
  /// The group's plan with the algorithm and protocol of `like`, or else its own choice.
  Plan plan_like(int group, const Call& call, const Plan& like) const;
  Prediction run(const PlannedCall& planned, const Profile& profile, Purpose purpose) const;
  Prediction run_unchanging(const PlannedCall& planned, const Profile& profile,
                            Purpose purpose) const;

  Cluster cluster_;
  Resources resources_;
  std::string library_;
  Launch launch_;
  Detail detail_;
  int gpus_on_a_host_ = 0;
  std::deque<Communicator> groups_;
  std::vector<std::unique_ptr<Planner>> planners_;
  std::unique_ptr<const Neighbours> neighbours_;
  /// The system from each time at which a fault begins.
  std::vector<std::pair<Seconds, std::unique_ptr<const Simulator>>> later_;
};

}  // namespace collsim
