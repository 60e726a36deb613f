#include "collsim/core/error.hpp"

#include <algorithm>

namespace collsim {

void warn_once(Warnings& warnings, std::string message) {
  if (std::ranges::find(warnings, message) == warnings.end()) {
    warnings.push_back(std::move(message));
  }
}

std::string Location::prefix(std::string_view message) const {
  if (line == 0) return fmt::format("{}: {}", file, message);
  return fmt::format("{}:{}: {}", file, line, message);
}

}  // namespace collsim
