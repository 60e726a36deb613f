#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "collsim/core/error.hpp"
#include "collsim/report/report.hpp"

namespace collsim::cli {

struct Outcome {
  Report report;
  bool holds = true;  ///< false if a check that the user asked for failed
};

/// A command line, as it was typed. What was not given is empty.
struct Arguments {
  Outcome (*command)(const Arguments&, Warnings&) = nullptr;
  bool json = false;
  bool csv = false;
  std::vector<std::string> files;
  std::string format;
  std::string output;

  std::string topology, nodes, gpus_per_node, profile;
  std::vector<std::string> settings, degradations;
  std::string library, algorithm, protocol, channels, launch, detail, split;

  std::string collective, data_type, root, pair_sizes;
  std::vector<std::string> sizes;
  std::string first_size, last_size, factor;
  bool explain = false;

  std::string export_format;
  std::string tolerance;
};

/// Nothing if the words ask only for help or the version, which then goes to `out`.
std::optional<Arguments> parse_arguments(const std::vector<std::string>& words, std::ostream& out);

}  // namespace collsim::cli
