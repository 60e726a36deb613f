#pragma once

#include "collsim/calibration/setup.hpp"
#include "collsim/measurements/measurement.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim {

/// A file that was measured on other devices than the topology's.
struct DeviceMismatch {
  std::string file;
  std::string reason;  ///< names both
  /// The topology describes links and no product, so they may well be the right ones.
  bool may_have_right_links = false;
};

inline std::string mismatch_remedy() {
  return fmt::format(
      "Give the machine's own {}, or correct this one with {} gpu.model=NAME and its links",
      flag::topology, flag::set);
}

/// Nothing if the run names no device that is known. The topology's product is the one that the
/// user named, or else the one in its description or name; without one, only the architectures are
/// compared.
std::optional<DeviceMismatch> mismatch_of(const Run& run, const Setup& setup);

}  // namespace collsim
