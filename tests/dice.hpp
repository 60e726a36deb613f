#pragma once

#include <cstddef>
#include <random>

namespace collsim {

/// The standard's distributions differ between libraries; its generators do not.
class Dice {
 public:
  explicit Dice(unsigned seed) : generator_(seed) {}

  int below(std::size_t limit) { return static_cast<int>(generator_() % limit); }

 private:
  std::mt19937 generator_;
};

}  // namespace collsim
