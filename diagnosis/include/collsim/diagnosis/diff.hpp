#pragma once

#include <optional>
#include <span>

#include "collsim/measurements/measurement.hpp"

namespace collsim {

/// One size under the same conditions, before and after. Repeated rows count as their median.
struct Change {
  std::optional<Collective> collective;
  int ranks;  ///< 0 if the files do not settle it
  Bytes size;
  std::string algorithm;
  std::string old_library;
  std::string new_library;
  Seconds old_time;
  Seconds new_time;
  double tolerance;
  std::string file;  ///< of the new rows

  /// Positive where the new run is slower.
  double fraction() const { return new_time / old_time - 1; }
  bool regressed() const { return fraction() > tolerance + 1e-12; }
};

struct Difference {
  std::vector<Change> changes;
  std::vector<RunFailure> old_failures;
  std::vector<RunFailure> new_failures;
  std::int64_t missing = 0;  ///< sizes that only the old side has

  bool holds() const;
};

/// "5%" or "0.05". A bare 5 could mean either, and is refused.
double parse_tolerance(std::string_view text);

/// Matches rows by collective, ranks, layout, algorithm and size. Those without a match get a
/// warning, and wrong ones are left out. The usual tolerance is 5%, and 15% for MSCCL++'s latency
/// checks. Files with the same name below the two folders, and runs on the same hosts, are held
/// against each other alone.
Difference diff_runs(std::span<const Run> old_runs, std::span<const Run> new_runs,
                     std::optional<double> tolerance, Warnings& warnings,
                     const std::string& old_folder = "", const std::string& new_folder = "");

/// The same from each library version among the runs to the next higher one.
Difference diff_versions(std::span<const Run> runs, std::optional<double> tolerance,
                         Warnings& warnings);

}  // namespace collsim
