#pragma once

#include <filesystem>

#include "collsim/replay/capture.hpp"

namespace collsim::capture {

/// Makes the folder and its index, and returns its absolute path. Logs of an earlier job are
/// refused, or removed if the request says so. Many ranks may do this at once: no log is opened
/// before its library has met the other ranks.
std::filesystem::path prepare_folder(const CaptureRequest& request);

/// The index, and the logs that are there: what a new capture replaces.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

/// Whether a file is named as the plugins name their logs. A job that was killed may have left
/// anything in one.
bool is_named_as_log(const std::filesystem::path& path);

/// Warns if there are none, if ranks are missing, or if calls were not timed or not seen.
std::vector<CapturedLogs> survey_folder(const std::filesystem::path& folder, Warnings& warnings);

}  // namespace collsim::capture
