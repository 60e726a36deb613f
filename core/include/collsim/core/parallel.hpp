#pragma once

#include <cstddef>
#include <functional>

namespace collsim {

inline constexpr int most_threads = 1024;

/// COLLSIM_THREADS, or else one for each core.
int thread_count();

/// Runs `work` for each index below `count`, on all threads. If some fail, the lowest one's error
/// is raised, so that the outcome does not depend on the number of threads. Inside a loop that has
/// several threads, it adds none.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);

/// The same with no more than `most_at_once` under way, for work that takes much memory.
void parallel_for(std::size_t count, std::size_t most_at_once,
                  const std::function<void(std::size_t)>& work);

}  // namespace collsim
