#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <sys/types.h>

namespace collsim::capture {

using Nanoseconds = std::int64_t;

/// One process's record, as lines of words. They go into a shared mapping of the file, so a line
/// costs no system call, and the kernel keeps it however the process dies. A log that cannot be
/// written says so once and then does nothing: the job matters more. The caller does the locking.
class Log {
 public:
  /// `rank` and `ranks` are -1 if they are unknown.
  Log(std::string_view library, int rank, int ranks);
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log() = default;

  /// Whether this process runs under `collsim capture`.
  static bool is_wanted();

  /// Since the log was opened. It needs no lock.
  Nanoseconds now() const;

  /// A forked child inherits the mapping, and must leave it to its parent.
  bool is_inherited() const;

  template <typename... Words>
  void write(std::string_view kind, const Words&... words) {
    if (file_ < 0) return;
    line_ = kind;
    (add(words), ...);
    line_ += '\n';
    append_line();
  }

  /// Marks the record as complete.
  void close();

 private:
  void add(std::int64_t number) {
    std::array<char, 24> digits{' '};
    char* const first = digits.data();
    line_.append(first, std::to_chars(first + 1, first + digits.size(), number).ptr);
  }
  void add(std::string_view word) { (line_ += ' ') += word; }
  void add(std::span<const std::int64_t> numbers) {
    for (const std::int64_t number : numbers) add(number);
  }

  void append_line();
  bool map_next_window();
  void stop();
  void give_up(std::string_view reason);

  std::string path_;
  pid_t owner_;
  Nanoseconds opened_;
  std::int64_t limit_ = 0;
  int file_ = -1;
  char* window_ = nullptr;
  std::int64_t size_ = 0;
  std::string line_;
};

/// Someone else's text as one word that is safe in a file's name.
std::string as_word(std::string_view text);

void complain(std::string_view message);

}  // namespace collsim::capture
