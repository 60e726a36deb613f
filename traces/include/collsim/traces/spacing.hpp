#pragma once

#include <string_view>

#include "collsim/traces/trace.hpp"

namespace collsim {

/// Communicators of `size` ranks, `stride` apart.
struct Spacing {
  std::string_view name;
  int size;
  int stride;

  /// All such communicators among a job's `ranks`.
  Group among(int ranks) const {
    Group group{std::string(name)};
    for (int first = 0; first < ranks; ++first) {
      if (first / stride % size != 0) continue;
      std::vector<int>& members = group.communicators.emplace_back();
      for (int place = 0; place < size; ++place) members.push_back(first + place * stride);
    }
    return group;
  }
};

}  // namespace collsim
