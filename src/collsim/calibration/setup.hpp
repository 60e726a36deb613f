#pragma once

#include <optional>
#include <string_view>

#include "collsim/calibration/measurement.hpp"
#include "collsim/simulator/simulator.hpp"

namespace collsim {

/// What the user says of a system. Where it is empty or 0, a measurement's own statement holds.
struct Setup {
  Topology topology;
  int nodes = 0;
  int gpus_per_node = 0;
  std::vector<Degradation> degradations;
  std::string split;
  LibraryOptions library;
  std::optional<Launch> launch;
  Detail detail = Detail::stream;
  std::optional<Collective> collective;
  std::optional<DataType> data_type;

  /// Applies KEY=VALUE to the hardware, or for a key such as NCCL_ALGO to the library.
  void set(std::string_view assignment);
  /// Applies LINK=FRACTION.
  void degrade(std::string_view assignment);

  System system() const;
  /// The system on which a run was measured.
  System system_for(const Run& run, Warnings& warnings) const;
};

/// The collective that a run timed. The user's word holds where the file leaves it open.
Collective collective_of(const Run& run, std::optional<Collective> given);

}  // namespace collsim
