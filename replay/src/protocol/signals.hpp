#pragma once

#include <array>
#include <atomic>
#include <csignal>

namespace collsim::replay {

/// While it lives, a request to end the process is noted, so that results can be saved first.
class TerminationNotice {
 public:
  TerminationNotice() {
    received() = 0;
    struct sigaction action{};
    action.sa_handler = [](int number) { received() = number; };
    action.sa_flags = SA_RESTART;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      sigaction(numbers[i], nullptr, &earlier_[i]);
      if (earlier_[i].sa_handler != SIG_IGN) sigaction(numbers[i], &action, nullptr);
    }
  }
  TerminationNotice(const TerminationNotice&) = delete;
  TerminationNotice& operator=(const TerminationNotice&) = delete;
  ~TerminationNotice() {
    for (std::size_t i = 0; i < numbers.size(); ++i) sigaction(numbers[i], &earlier_[i], nullptr);
  }

  /// 0 if none has come.
  int signal() const { return received(); }

 private:
  static constexpr std::array numbers{SIGTERM, SIGINT, SIGHUP};

  static std::atomic<int>& received() {
    static std::atomic<int> number;
    return number;
  }

  std::array<struct sigaction, numbers.size()> earlier_{};
};

}  // namespace collsim::replay
