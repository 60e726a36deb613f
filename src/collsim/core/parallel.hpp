#pragma once

#include <cstddef>
#include <functional>

namespace collsim {

/// Runs `work` for each index below `count`, on every core. If some fail, the lowest one's error is
/// raised, so that the outcome does not depend on the number of threads.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace collsim
