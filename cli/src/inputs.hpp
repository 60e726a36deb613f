#pragma once

#include "collsim/calibration/setup.hpp"
#include "collsim/cli/arguments.hpp"

namespace collsim::cli {

/// The hardware that --topology, --local and --fabric name.
Topology topology_from(const Arguments& arguments, Warnings& warnings);

Setup setup_from(const Arguments& arguments, Warnings& warnings);

/// The shipped profile, under the user's if there is one.
Profile profile_from(const Arguments& arguments, const Topology& topology, Warnings& warnings);

std::vector<Call> calls_from(const Arguments& arguments, const Setup& setup);

}  // namespace collsim::cli
