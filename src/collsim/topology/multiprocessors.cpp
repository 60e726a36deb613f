#include "collsim/topology/multiprocessors.hpp"

#include <algorithm>
#include <array>

namespace collsim {

int multiprocessors_of(const Device& gpu) {
  // Of each generation's usual server part: V100, A100, A40, L40S, H100 SXM, B200, RTX PRO 6000
  // and MI300X.
  static constexpr auto usual = std::to_array<Named<int>>({{"sm70", 80},
                                                           {"sm80", 108},
                                                           {"sm86", 84},
                                                           {"sm89", 142},
                                                           {"sm90", 132},
                                                           {"sm100", 148},
                                                           {"sm120", 188},
                                                           {"gfx942", 304}});
  if (gpu.multiprocessors > 0) return gpu.multiprocessors;
  const auto found = std::ranges::find(usual, gpu.model, &Named<int>::name);
  return found == usual.end() ? 0 : found->value;
}

}  // namespace collsim
