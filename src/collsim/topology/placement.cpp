#include "collsim/topology/placement.hpp"

#include "collsim/core/names.hpp"

namespace collsim {

NodePlacement parse_placement(const std::string& text) {
  using enum NodePlacement::Rule;
  static const NameTable<NodePlacement::Rule> rules(
      "placement", {{"packed", packed}, {"spread", spread}, {"random", random}});
  return {rules.parse(text)};
}

}  // namespace collsim
