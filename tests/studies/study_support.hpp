#pragma once

#include <numeric>

#include "collsim/studies/workload.hpp"
#include "collsim/topology/load.hpp"
#include "support.hpp"

namespace collsim {

inline Setup setup_of(std::string_view preset, int nodes,
                      std::initializer_list<std::string_view> settings = {}) {
  Setup setup{{.topology = load_preset(preset)}, nodes};
  for (const std::string_view assignment : settings) setup.set(assignment);
  return setup;
}

/// On 16 ranks: `compute`, and then an all-reduce of `size`.
inline Workload step_of(Seconds compute, Bytes size) {
  std::vector<int> ranks(16);
  std::iota(ranks.begin(), ranks.end(), 0);
  const Program program{
      .ranks = ranks,
      .streams = {{"main"}},
      .operations = {{.name = "work", .duration = compute},
                     {.kind = OperationKind::collective, .communication = {.size = size}}}};
  return {.trace = std::make_shared<const Trace>(
              Trace{.ranks = 16, .groups = {{"dp", {ranks}}}, .programs = {program}})};
}

}  // namespace collsim
