#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "collsim/core/flags.hpp"

namespace collsim {

/// Bad usage or input. The message says what to do about it.
class InputError : public std::runtime_error {
 public:
  template <typename... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The machine let us down: a full disk, say.
class RuntimeFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What a command assumed or doubts, for its user to read.
using Warnings = std::vector<std::string>;

void warn_once(Warnings& warnings, std::string message);

/// A place in a user's file. Line 0 stands for the whole file.
struct Location {
  std::string file;
  int line = 0;

  std::string prefix(std::string_view message) const;
};

/// Runs `work`, and puts `where` in front of any input error that it raises.
template <typename Work>
decltype(auto) located(const Location& where, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const InputError& error) {
    throw InputError("{}", where.prefix(error.what()));
  }
}

/// Checks an invariant of our own, in release builds too.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw std::logic_error(invariant);
}

}  // namespace collsim
