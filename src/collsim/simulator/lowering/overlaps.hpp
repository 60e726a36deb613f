#pragma once

#include <array>
#include <span>
#include <vector>

#include "collsim/simulator/lowering/loads.hpp"

namespace collsim {

/// Shares links among the stages of pipelines by when each stage is active. While a tree fills or
/// drains, its levels hardly overlap, so they are faster than the links' total loads suggest.
class Overlaps {
 public:
  /// Slices go in batches: the first, which fills the pipeline, the last, which drains it, and
  /// equal runs of those between.
  static constexpr int batches = 4;
  using Batched = std::array<double, batches>;

  static Batched batch_sizes(std::int64_t slices);

  /// One leg of one hop. Times are in seconds.
  struct Stage {
    const Batched* sizes;
    double overhead;  ///< for each slice, with no link busy
    double alone;     ///< a slice's work with the links to itself
    Batched working;  ///< and with them shared
    Batched begin;
    Batched end;
  };

  explicit Overlaps(const Loads& loads) : loads_(loads) {}

  /// Adds a stage that runs `copies` times side by side. `sizes` must outlive this.
  void add(const Batched& sizes, Seconds overhead, Seconds shortest,
           std::span<const Demand> demands, int copies);

  std::span<Stage> stages() { return stages_; }

  /// Sets each stage's `working` from the `begin` and `end` of all. Returns whether any changed.
  bool share();

 private:
  struct Use {
    double busy;  ///< for one slice
    int stage;
    int next;  ///< of the same resource
  };
  struct Totals {
    double carried = 0;  ///< the link's busy time
    double present = 0;  ///< the integral of one slice's busy time from each active cohort
  };
  /// A link's users that move in step.
  struct Cohort {
    const Stage* lead;
    double busy = 0;
    std::array<Totals, batches> during{};
  };
  struct Link {
    int first_use;
    double scale;  ///< of its load, for the streams that have no stages
  };

  void find_contended();
  void form_cohorts(const Link& link);
  void sweep();
  static double working_time(const Cohort& cohort, int batch);

  const Loads& loads_;
  std::vector<Stage> stages_;
  std::vector<Use> uses_;
  std::vector<int> first_uses_;  ///< of each resource, until the contended ones are found
  std::vector<Link> contended_;
  std::vector<Batched> shared_;
  std::vector<std::pair<double, int>> users_;
  std::vector<std::pair<int, int>> members_;  ///< stages with their cohorts
  std::vector<Cohort> cohorts_;
  std::vector<std::pair<double, int>> edges_;
};

}  // namespace collsim
