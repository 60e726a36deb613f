#include "collsim/core/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <thread>
#include <vector>

#include "collsim/core/progress.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

thread_local bool is_one_of_several_threads = false;

}  // namespace

int thread_count() {
  const char* text = std::getenv("COLLSIM_THREADS");
  if (text != nullptr && *text != '\0')
    return parse_count(text, "COLLSIM_THREADS", 1, most_threads);
  static const int cores = std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  return cores;
}

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work) {
  parallel_for(count, count, work);
}

void parallel_for(std::size_t count, std::size_t most_at_once,
                  const std::function<void(std::size_t)>& work) {
  const std::size_t threads =
      std::min({count, most_at_once, static_cast<std::size_t>(thread_count())});
  if (threads <= 1 || is_one_of_several_threads) {
    for (std::size_t i = 0; i < count; ++i) {
      check_stop();
      work(i);
    }
    return;
  }
  std::vector<std::exception_ptr> errors(count);
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&, display = ProgressDisplay::current()] {
    ProgressDisplay::current() = display;
    is_one_of_several_threads = true;
    for (std::size_t i = next++; i < count; i = next++) {
      try {
        check_stop();
        work(i);
      } catch (...) {
        errors[i] = std::current_exception();
        next = count;
      }
    }
    is_one_of_several_threads = false;
  };
  {
    std::vector<std::jthread> others;
    for (std::size_t t = 1; t < threads; ++t) others.emplace_back(take_turns);
    take_turns();
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace collsim
