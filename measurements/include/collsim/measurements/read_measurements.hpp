#pragma once

#include <string_view>
#include <vector>

#include "collsim/core/files.hpp"
#include "collsim/measurements/measurement.hpp"

namespace collsim {

/// Reads every run in a file. An empty `format` is told from the content.
/// Rows of size 0 are kept. A file that has no rows, and tells of no failure, is an error.
std::vector<Run> read_measurements(const TextFile& file, std::string_view format,
                                   Warnings& warnings);

/// The same, but such a file gives no runs.
std::vector<Run> find_measurements(const TextFile& file, std::string_view format,
                                   Warnings& warnings);

}  // namespace collsim
