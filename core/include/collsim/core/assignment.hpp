#pragma once

#include <string_view>
#include <utility>

#include "collsim/core/error.hpp"
#include "collsim/core/text.hpp"

namespace collsim {

/// The two sides of KEY=VALUE. `example` goes into the error for text without an equals sign.
inline std::pair<std::string_view, std::string_view> halves_of(std::string_view assignment,
                                                               std::string_view example) {
  const auto equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw InputError("{} has no value. Write it as in {}", quote(assignment), example);
  }
  return {trim(assignment.substr(0, equals)), trim(assignment.substr(equals + 1))};
}

}  // namespace collsim
