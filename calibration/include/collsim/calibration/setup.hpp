#pragma once

#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "collsim/measurements/measurement.hpp"
#include "collsim/simulator/simulator.hpp"

namespace collsim {

/// What the user says of a system. Where it is empty or 0, a measurement's own statement holds.
struct Setup : System {
  int nodes = 0;
  bool has_launch = false;  ///< whether the user stated it
  std::optional<Collective> collective;
  std::optional<DataType> data_type;
  /// Models that the user's profile has values for, which makes their names known.
  std::set<std::string> profiled_parts;
  /// The GPU as the user named it. The topology keeps only its architecture.
  std::string gpu_name;
  /// The keys of the fabric that set() has changed.
  std::set<std::string> fabric_keys;

  /// Applies KEY=VALUE to the hardware, or for a key such as NCCL_ALGO to the library.
  void set(std::string_view assignment);
  /// Applies LINK=FRACTION[@TIME].
  void degrade(std::string_view assignment);
  /// Applies LINK[@TIME].
  void fail(std::string_view link);
  /// Takes packed, spread, random, a list of hosts or the path of a file with one.
  void place(const std::string& rule_or_hosts);
  /// Adds the job NODES:COLLECTIVE:SIZE.
  void add_neighbour(std::string_view job);

  /// Of `fabric_keys`, those that describe nothing that the fabric has, each with its refusal.
  std::map<std::string, std::string> idle_fabric_keys() const;
  void check_fabric_keys() const;

  System system() const;
  /// Whether neither the flags, the topology nor the run says on how many nodes it was.
  bool guesses_nodes_of(const Run& run) const;
  /// The system on which a run was measured.
  System system_for(const Run& run, Warnings& warnings) const;
};

}  // namespace collsim
