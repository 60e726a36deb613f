#pragma once

#include <string>
#include <string_view>

namespace collsim::traces {

/// Reads a Python pickle of plain data, and refuses one that would build objects or run code.
/// Tuples become lists. The value of the key `unwanted` becomes null.
std::string pickle_to_json(std::string_view pickle, std::string_view unwanted);

}  // namespace collsim::traces
