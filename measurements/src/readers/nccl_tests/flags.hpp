#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace collsim::readers {

/// A job's options by their long names, whether its command line or its header gave them.
using TestFlags = std::map<std::string, std::string>;

/// Reads the words after the program's name, up to a pipe or a redirection.
void read_flags(std::span<const std::string_view> words, TestFlags& flags);

/// For an option that the program says it ignores.
void drop_flag(char letter, TestFlags& flags);

/// Those that change the time in a way that is not simulated, and those that nothing knows.
std::vector<std::string> unmodelled_flags(const TestFlags& flags);

}  // namespace collsim::readers
