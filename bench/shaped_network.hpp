#pragma once

// Runs collsim on the hosts of shaped_hosts.sh.

#include <cstdio>
#include <filesystem>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "collsim/core/error.hpp"
#include "collsim/core/units.hpp"

namespace collsim::bench {

/// Commands then find the program as $COLLSIM, and a folder for their files as $RESULTS.
inline void set_up_shaped_jobs() {
  const std::filesystem::path programs =
      std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::filesystem::path results = programs.parent_path() / "network";
  std::filesystem::create_directories(results);
  setenv("COLLSIM", (programs / "collsim").c_str(), 1);
  setenv("RESULTS", results.c_str(), 1);
}

inline nlohmann::json json_from(const std::string& command) {
  FILE* output = popen((command + " --json </dev/null").c_str(), "r");
  nlohmann::json json = nlohmann::json::parse(output, nullptr, false);
  if (pclose(output) != 0 || json.is_discarded()) throw RuntimeFailure("failed: " + command);
  return json;
}

/// A job with a host for each of tc's `rates`, each of which runs collsim with these arguments.
inline nlohmann::json json_on(std::string_view rates, std::string_view arguments) {
  return json_from(
      fmt::format("bench/shaped_hosts.sh {} -- mpirun \"$COLLSIM\" {}", rates, arguments));
}

}  // namespace collsim::bench
