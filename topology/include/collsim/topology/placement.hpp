#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace collsim {

/// Where in the fabric the nodes lie, in the order of their ranks.
struct NodePlacement {
  enum class Rule : std::uint8_t {
    packed,  ///< side by side
    spread,  ///< each under other leaves than the one before
    random,  ///< by the fabric's seed
    listed,
  };

  Rule rule = Rule::packed;
  std::vector<std::string> hosts;  ///< names in a switch graph, or else numbers from 0
};

/// packed, spread, random, a list of hosts such as gpu[01-16], or the path of a file with one.
NodePlacement parse_placement(const std::string& text);

}  // namespace collsim
