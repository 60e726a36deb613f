#pragma once

#include "collsim/simulator/simulator.hpp"
#include "collsim/topology/load.hpp"
#include "collsim/topology/overrides.hpp"
#include "collsim/topology/topology_json.hpp"
#include "support.hpp"

namespace collsim {

/// Every fixed cost, rate and efficiency alike, so that no test rests on the shipped values.
inline Profile uniform_profile(double microseconds, double gigabytes_per_second, double fraction) {
  Profile profile;
  for (const ParameterSpec& spec : parameter_specs()) {
    double& value = profile.parameters[spec.key()].value;
    value = spec.unit == Unit::fraction ? fraction : gigabytes_per_second;
    if (spec.is_cost()) value = spec.unit == Unit::microseconds ? microseconds : 0;
  }
  return profile;
}

/// Nothing costs time but the links.
inline const Profile& ideal_profile() {
  static const Profile profile = uniform_profile(0, 1e12, 1);
  return profile;
}

inline const Profile& plain_profile() {
  static const Profile profile = uniform_profile(1, 20, 0.8);
  return profile;
}

/// A preset under a version of NCCL that has every algorithm.
inline System system_of(std::string_view preset, int nodes, int gpus_per_node = 0,
                        const std::string& algorithm = "", const std::string& protocol = "") {
  System system{.topology = load_preset(preset),
                .gpus_per_node = gpus_per_node,
                .library = {"nccl@2.27", algorithm, protocol}};
  set_node_count(system.topology, nodes);
  return system;
}

/// `nodes` is the JSON of the kinds of node.
inline Topology topology_of(std::string_view nodes) {
  return read_topology_json(
      {"test.json",
       fmt::format(R"({{"format": "collsim-topology", "version": 1, "nodes": [{}]}})", nodes)});
}

inline Simulator simulator_of(const System& system) {
  Warnings warnings;
  return {system, warnings};
}

/// The device's time.
inline double seconds_of(const Simulator& simulator, const Call& call,
                         const Profile& profile = plain_profile()) {
  return simulator.predict(call, profile).device_time.count();
}

inline double seconds_of(const System& system, const Call& call,
                         const Profile& profile = plain_profile()) {
  return seconds_of(simulator_of(system), call, profile);
}

}  // namespace collsim
