#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "collsim/core/units.hpp"

namespace collsim::replay {

/// A process that does not outlive this object, nor this process.
class Child {
 public:
  /// `last_signal` is what it gets if this process dies: a launcher needs one that it can catch.
  /// It gets `variables` on top of this process's environment, which no other user can read.
  Child(const std::vector<std::string>& words, const std::map<std::string, std::string>& variables,
        int last_signal);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// As a shell states it, once it has ended. It never waits.
  std::optional<int> status();
  std::optional<int> wait(Seconds patience);
  bool is_stopped() const { return is_stopped_; }
  /// Wakes it too.
  void send(int signal) const;

 private:
  pid_t id_;
  int last_signal_;
  std::optional<int> status_;
  bool is_stopped_ = false;
};

}  // namespace collsim::replay
