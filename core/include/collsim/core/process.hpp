#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>
#include <unistd.h>

#include "collsim/core/units.hpp"

namespace collsim {

using Variables = std::map<std::string, std::string>;

struct ProcessOptions {
  /// On top of this process's environment, which no other user can read.
  Variables variables;
  /// What it gets if its owner or this process ends first: a launcher needs one that it can catch.
  /// 0 leaves it running when this process dies.
  int last_signal = SIGKILL;
  bool has_input = false;
  int output = STDERR_FILENO;
  bool shows_errors = true;
};

/// A process that does not outlive this object. Its program is looked for on PATH.
class Child {
 public:
  Child(const std::vector<std::string>& words, const ProcessOptions& options);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t id() const { return id_; }
  /// The errno with which its program could not be run, or 0. It then ends with status 127.
  int start_error() const { return start_error_; }
  /// As a shell states it, once it has ended. It never waits.
  std::optional<int> status();
  std::optional<int> wait(Seconds patience);
  bool is_stopped() const { return is_stopped_; }
  /// Wakes it too.
  void send(int signal) const;

 private:
  pid_t id_;
  int last_signal_;
  int start_error_ = 0;
  std::optional<int> status_;
  bool is_stopped_ = false;
};

/// What a program prints. Nothing if it fails.
std::string output_of(const std::vector<std::string>& words);

/// Replaces this process. It returns only on failure, with the errno.
int become(const std::vector<std::string>& words, const Variables& variables);

}  // namespace collsim
