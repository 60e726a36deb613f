#pragma once

namespace collsim {

using ResourceId = int;

/// What some work takes from a link, in bytes, or from a processor, in seconds.
struct Demand {
  ResourceId resource;
  double amount;
};

}  // namespace collsim
